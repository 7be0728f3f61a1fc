/* Reading answers. A path names nested members, as in "backlog.events". */
#pragma once

#include <jansson.h>
#include <stdint.h>

/* NULL if it is missing or null. */
json_t *json_at(const json_t *value, const char *path);
/* NULL unless it is a string. */
const char *json_text_at(const json_t *value, const char *path);
/* "" unless it is a string. */
const char *json_shown_at(const json_t *value, const char *path);
/* Booleans count as 0 and 1, and anything else that is no number as 0. */
double json_number_at(const json_t *value, const char *path);
int64_t json_int_at(const json_t *value, const char *path);
bool json_flag_at(const json_t *value, const char *path);

/* For the caller to free. */
char *json_write(const json_t *value, bool indented);
/* An array of strings; NULL if one of them is not UTF-8. */
json_t *json_texts(const char *const *texts, size_t count);
