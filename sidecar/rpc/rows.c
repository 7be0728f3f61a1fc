#include "rpc/rows.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "client/result.h"
#include "rpc/guard.h"

#define KIND(name) AFTERCOMMIT__V1__VALUE__KIND_##name

/* What each part of a result counts for besides its bytes, which also bounds its memory. */
enum { PART_BYTES = 32, NUMBER_SIZE = 32 };

bool rows_find_column(pipeline *line, const Aftercommit__V1__Result *result, const char *name,
                      size_t *column) {
    for (*column = 0; *column < result->n_columns; ++*column)
        if (strcmp(result->columns[*column]->name, name) == 0)
            return true;
    if (!line->fault.code) {
        failure_set(&line->fault, GRPC_STATUS_INVALID_ARGUMENT, "the statement returns no column \"%s\"",
                    name);
        ac_hint(&line->fault.error,
                "name it in RETURNING or SELECT; PostgreSQL writes unquoted names in lower case");
    }
    return false;
}

static void read_columns(pipeline *line, const PGresult *rows, Aftercommit__V1__Result *result) {
    result->n_columns = PQnfields(rows);
    result->columns = ac_alloc(result->n_columns, sizeof *result->columns);
    for (int i = 0; i < PQnfields(rows); i++) {
        Aftercommit__V1__Column *column = result->columns[i] =
            ac_message_new(&aftercommit__v1__column__descriptor);
        column->name = ac_strdup(PQfname(rows, i));
        column->type_oid = PQftype(rows, i);
        pipeline_charge(line, PART_BYTES + strlen(column->name));
    }
}

static Aftercommit__V1__Value *read_value(pipeline *line, const PGresult *rows, int row, int column) {
    Aftercommit__V1__Value *value = ac_message_new(&aftercommit__v1__value__descriptor);
    size_t size = PQgetlength(rows, row, column);
    bool is_bytea = PQftype(rows, column) == TYPE_BYTEA;
    if (!pipeline_charge(line, PART_BYTES + (is_bytea ? size / 2 : size)) || PQgetisnull(rows, row, column))
        return value;
    const char *text = PQgetvalue(rows, row, column);
    value->kind_case = is_bytea ? KIND(BYTES) : KIND(TEXT);
    if (!is_bytea)
        value->text = ac_copy(text, size);
    else if (!(value->bytes.data = PQunescapeBytea((const uint8_t *)text, &value->bytes.len)))
        abort();
    return value;
}

static void read_result(pipeline *line, const query *self, const PGresult *rows) {
    const Aftercommit__V1__Statement *statement = self->source;
    Aftercommit__V1__Result *result = self->target;
    if (!result->n_columns && PQnfields(rows))
        read_columns(line, rows, result);
    for (int i = 0; i < PQntuples(rows) && pipeline_charge(line, PART_BYTES); i++) {
        if ((result->n_rows & (result->n_rows - 1)) == 0)
            result->rows = ac_realloc((void *)result->rows, 2 * result->n_rows, sizeof *result->rows);
        Aftercommit__V1__Row *row = result->rows[result->n_rows++] =
            ac_message_new(&aftercommit__v1__row__descriptor);
        row->values = ac_alloc(result->n_columns, sizeof *row->values);
        for (; row->n_values < result->n_columns; row->n_values++)
            row->values[row->n_values] = read_value(line, rows, i, (int)row->n_values);
    }
    if (PQresultStatus(rows) == PGRES_SINGLE_TUPLE)
        return;
    result->row_count = AC_MAX(result->n_rows, strtoull(PQcmdTuples((PGresult *)rows), NULL, 10));
    if (!statement->expectation_case || result->row_count == statement->expect_rows || line->refusal.code)
        return;
    line->refusal.statement_number = self->statement_number;
    failure_set(&line->refusal, GRPC_STATUS_FAILED_PRECONDITION,
                "it changed or returned %" PRIu64 " rows, and expect_rows is %u", result->row_count,
                statement->expect_rows);
}

/* The fewest digits that read back as the same number, so that 0.1 reaches a numeric column as 0.1. */
static void format_real(double real, char number[NUMBER_SIZE]) {
    for (int digits = 15; digits <= 17; digits++) {
        (void)snprintf(number, NUMBER_SIZE, "%.*g", digits, real);
        if (strtod(number, NULL) == real)
            break;
    }
}

static parameter parameter_of(const Aftercommit__V1__Value *value, char number[NUMBER_SIZE]) {
    switch (value->kind_case) {
    case KIND(BYTES):
        return (parameter){ac_value_bytes(value), TYPE_BYTEA, true};
    case KIND(INTEGER):
        (void)snprintf(number, NUMBER_SIZE, "%" PRId64, value->integer);
        return PARAMETER_TEXT(number);
    case KIND(REAL):
        format_real(value->real, number);
        return PARAMETER_TEXT(number);
    case KIND(BOOLEAN):
        return PARAMETER_TEXT(value->boolean ? "true" : "false");
    default:
        return (parameter){.bytes = ac_value_bytes(value)};
    }
}

/* NULL if the pipeline has failed. */
static const Aftercommit__V1__Value *resolve(pipeline *line, const Aftercommit__V1__Reference *from,
                                             Aftercommit__V1__Result **results) {
    const Aftercommit__V1__Result *result = results[from->statement];
    size_t column;
    if ((!result->n_columns && !pipeline_settle(line)) ||
        !rows_find_column(line, result, from->column, &column))
        return NULL;
    if (result->n_rows == 1)
        return result->rows[0]->values[column];
    failure_set(&line->fault, GRPC_STATUS_FAILED_PRECONDITION,
                "it takes a value from statements[%u], which returned %zu rows instead of one",
                from->statement, result->n_rows);
    return NULL;
}

void rows_queue_statement(pipeline *line, const Aftercommit__V1__Statement *statement, size_t index,
                          Aftercommit__V1__Result **results) {
    size_t count = statement->n_params;
    parameter *parameters = ac_alloc(count, sizeof *parameters + NUMBER_SIZE);
    char *numbers = (char *)(parameters + count);
    for (size_t i = 0; i < count && !line->fault.code; i++) {
        const Aftercommit__V1__Value *value = statement->params[i];
        if (value->kind_case == KIND(FROM) && (value = resolve(line, value->from, results)))
            pipeline_charge(line,
                            ac_value_bytes(value).size); /* Or one value could be copied without bound. */
        if (value)
            parameters[i] = parameter_of(value, numbers + i * NUMBER_SIZE);
        else if (!line->fault.statement_number)
            line->fault.statement_number = index + 1;
    }
    pipeline_charge(line, PART_BYTES);
    pipeline_queue(line, &(query){statement->sql, parameters, count, read_result, statement, results[index],
                                  .statement_number = index + 1});
    line->role_changed |= guard_may_set_role(statement->sql);
    line->must_check |= statement->expectation_case || guard_may_return_rows(statement->sql);
    free(parameters);
}

static void read_json(pipeline *, const query *self, const PGresult *rows) {
    if (PQntuples(rows))
        *(char **)self->target = ac_strdup(PQgetvalue(rows, 0, 0));
}

/* The values go back to PostgreSQL with their types: only it knows every type's JSON. */
char **rows_as_json(pipeline *line, const Aftercommit__V1__Result *result) {
    char **texts = ac_alloc(result->n_rows, sizeof *texts);
    parameter *parameters = ac_alloc(result->n_columns, sizeof *parameters);
    ac_buffer sql = {0};
    ac_buffer_add_text(&sql, "select pg_catalog.row_to_json(r.*) from (select");
    for (size_t i = 0; i < result->n_columns; i++) {
        const char *name = result->columns[i]->name;
        char *quoted = PQescapeIdentifier(line->session->conn, name, strlen(name));
        ac_buffer_printf(&sql, "%s $%zu as %s", i ? "," : "", i + 1, quoted ? quoted : "");
        PQfreemem(quoted);
    }
    ac_buffer_add_text(&sql, ") r");
    for (size_t row = 0; row < result->n_rows; row++) {
        for (size_t i = 0; i < result->n_columns; i++) {
            Oid type = result->columns[i]->type_oid;
            parameters[i] =
                (parameter){ac_value_bytes(result->rows[row]->values[i]), type, type == TYPE_BYTEA};
        }
        pipeline_queue(line, &(query){sql.data, parameters, result->n_columns, read_json,
                                      .target = (void *)&texts[row]});
    }
    pipeline_settle(line);
    ac_buffer_free(&sql);
    free(parameters);
    return texts;
}
