/* Machines' names. */
#pragma once

/* This machine's, as UTF-8, for the caller to free. */
char *ac_host_name(void);
/* Judges the name as written, without a lookup. An IPv6 address is in brackets. */
bool ac_host_is_loopback(const char *host);
