/* Text and bytes. */
#pragma once

#include "aftercommit/common.h"

/* The bytes of a string, without its NUL. NULL gives the null value. */
ac_bytes ac_text_bytes(const char *text);
/* The same, with the null value for an empty string too. */
ac_bytes ac_text_or_null(const char *text);
bool ac_bytes_equal(ac_bytes a, ac_bytes b);

/* Whether the bytes are UTF-8 without a NUL, as PostgreSQL's text must be. */
bool ac_utf8_valid(const void *data, size_t size);
/* Replaces each byte that keeps ac_utf8_valid() from holding with '?'. */
void ac_utf8_mend(char *text, size_t size);
/* Makes a message fit to show, in place: mends it, and hides the user and password of any URL in it. */
void ac_scrub(char *text);

/* Removes a leading byte order mark and the white space around `text`, in place. Returns `text`. */
char *ac_trim(char *text);
/* Reads a whole decimal number. False for anything else. */
bool ac_parse_int(const char *text, int64_t *number);
/* Whether `text` begins like `shape`, in which an x stands for any hex digit. */
bool ac_has_shape(ac_bytes text, const char *shape);
/* Writes 2 * size digits and a NUL. */
void ac_hex(const void *data, size_t size, char *hex);
