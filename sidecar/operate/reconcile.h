/* Emitting an event for each row that a query finds, once per row. */
#pragma once

#include "operate/session.h"

typedef struct {
    const char *name; /* What the rows are remembered under. */
    const char *query;
    const char *topic; /* If one of these two is NULL, the query has a column of that name. */
    const char *type;
    int64_t per_second;
    int64_t again_after_ms; /* 0 is never. */
    int64_t timeout_ms;
    int64_t every_ms; /* 0 if it has no schedule. */
    bool again;       /* Every row gets an event, whatever it has had. */
} reconcile_settings;

/* The keys of an entry under `reconciles`. */
extern const setting_group reconciles_group;

/* The answer counts the rows `found`, those `due`, and of these the `emitted`, the `refused` and the ones
 * that were `settled` by the time their turn came. */
AC_MUST_USE ac_status operate_reconcile(session *self, const reconcile_settings *settings, json_t **answer,
                                        ac_error *error);
