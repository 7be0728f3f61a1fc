/* An entity and its lookups, turned into one SQL statement and its parameters. No I/O. */
#pragma once

#include "aftercommit/check.h"
#include "base/buffer.h"
#include "base/error.h"

enum { AC_PLAN_MAX_NAMES = 64, AC_PLAN_NAME_SIZE = 64, AC_PLAN_MAX_ANSWER_BYTES = 8 << 20 };

typedef struct {
    size_t count;
    char items[AC_PLAN_MAX_NAMES][AC_PLAN_NAME_SIZE];
} ac_plan_names;

/* The statement takes a text[] of tokens, then one array for each id column. It returns a row for each
 * lookup, in order: visible(token), whether the row was found, whether the answers so far are within
 * AC_PLAN_MAX_ANSWER_BYTES, and if so `columns` as text. */
typedef struct {
    ac_buffer sql;
    ac_plan_names id_columns;
    ac_plan_names columns;
} ac_check_plan;

/* AC_FATAL if the entity is malformed. */
AC_MUST_USE ac_status ac_check_plan_new(const ac_entity *entity, ac_check_plan **plan, ac_error *error);
void ac_check_plan_free(ac_check_plan *plan);
bool ac_check_plan_has_column(const ac_check_plan *plan, const char *name);

/* Writes an array literal for each id column into `arrays`, which the caller frees whatever the outcome. */
AC_MUST_USE ac_status ac_check_plan_ids(const ac_check_plan *plan, const ac_lookup *lookups, size_t count,
                                        ac_buffer *arrays, ac_error *error);
