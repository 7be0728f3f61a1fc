/* Values in results and parameters. Rows may be in text or binary format unless a function says otherwise. */
#pragma once

#include <libpq-fe.h>

#include "aftercommit/common.h"
#include "base/buffer.h"

/* Any integer type; 0 for NULL. */
int64_t ac_pg_int(const PGresult *rows, int row, int column);
/* False for NULL. */
bool ac_pg_bool(const PGresult *rows, int row, int column);
/* NULL for NULL. Borrowed from `rows`. */
const char *ac_pg_text(const PGresult *rows, int row, int column);
/* The value as sent; for bytea, ask for binary rows. Borrowed from `rows`. */
ac_bytes ac_pg_bytes(const PGresult *rows, int row, int column);
/* A binary timestamptz, as microseconds since 1970. */
int64_t ac_pg_wall_us(const PGresult *rows, int row, int column);

typedef enum { AC_PG_BYTEA = 17, AC_PG_INT8 = 20, AC_PG_INT4 = 23, AC_PG_TEXT_TYPE = 25 } ac_pg_type;

/* Builds a one-dimensional array parameter: pass AC_PG_BYTES(ac_pg_array_bytes(&array)).
 * Start with {.type = ...} and end with ac_buffer_free(&array.buffer). */
typedef struct {
    ac_pg_type type;
    uint32_t count;
    ac_buffer buffer;
} ac_pg_array;

void ac_pg_array_add(ac_pg_array *array, ac_bytes element);
void ac_pg_array_add_int(ac_pg_array *array, int64_t element);
ac_bytes ac_pg_array_bytes(ac_pg_array *array);

/* The elements of a binary array, for ac_pg_elements_next() to consume. NULL has none. */
ac_bytes ac_pg_elements(ac_bytes array);
bool ac_pg_elements_next(ac_bytes *elements, ac_bytes *element);
