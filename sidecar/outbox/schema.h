/* The sidecar's schema, and the record in it of what the service owns. */
#pragma once

#include <libpq-fe.h>

#include "base/buffer.h"
#include "config/config.h"

int schema_outbox_version(void);

/* Checks the source's name and the topic patterns. */
AC_MUST_USE ac_status schema_check_settings(const config *settings, ac_error *error);

/* Connects, migrates, checks the role's grants and records the source and its topics. */
AC_MUST_USE ac_status schema_install(const config *settings, ac_error *error);

/* The same as a script, with grants for `role` unless that is NULL. */
void schema_script(const config *settings, const char *role, ac_buffer *script);

/* Appends the statement that records the source and its topics; a running sidecar repeats it. */
void schema_registration(const config *settings, ac_buffer *sql);
