/* The statements that are built around a reconcile's query. It is only ever a subquery in them, so it can
 * neither end the transaction nor have a part that writes. No I/O. Each result is for the caller to free. */
#pragma once

#include "operate/reconcile.h"

/* Gives the query's columns, and no row. */
char *reconcile_probe_sql(const reconcile_settings *settings);
/* Takes the probe's result. */
AC_MUST_USE ac_status reconcile_check_columns(const reconcile_settings *settings, const PGresult *columns,
                                              ac_error *error);
/* Lists the rows that are due. Parameters: name, job, cutoff, dry run. */
char *reconcile_list_sql(const reconcile_settings *settings, const PGresult *columns);
/* Reads some of them again and emits. Parameters: those of op_reconcile_emit() but the last, then the row
 * ids, the topic and the type. */
char *reconcile_emit_sql(const reconcile_settings *settings, const PGresult *columns);
