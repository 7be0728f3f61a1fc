/* Statements' parameters and results, between PostgreSQL and the API's messages. */
#pragma once

#include "aftercommit/v1/work.pb-c.h"
#include "rpc/pipeline.h"

enum { TYPE_BYTEA = 17, TYPE_JSON = 114, TYPE_TIMESTAMPTZ = 1184, TYPE_JSONB = 3802 };

/* Queues the statement at `index`, to fill the empty `results[index]`. If it refers to an earlier statement's
 * row, that is fetched first. */
void rows_queue_statement(pipeline *line, const Aftercommit__V1__Statement *statement, size_t index,
                          Aftercommit__V1__Result **results);

/* The index of a result's column; fails the pipeline if it has none of that name. */
bool rows_find_column(pipeline *line, const Aftercommit__V1__Result *result, const char *name,
                      size_t *column);

/* Each row as PostgreSQL writes it in JSON. The caller frees the texts and the list, whatever the outcome. */
char **rows_as_json(pipeline *line, const Aftercommit__V1__Result *result);
