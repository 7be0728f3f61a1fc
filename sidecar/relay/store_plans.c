/* The statements that the leader runs all the time. Without a pooler in between they are prepared. */
#include "relay/store_state.h"

static const struct {
    const char *name;
    const char *sql;
    const char *pooled_sql; /* If it differs. */
} plans[] = {
    [PLAN_POSITION] = {"position", "select pg_sequence_last_value('aftercommit.position')", NULL},
    [PLAN_IDLE_MS] = {"idle_ms", "select aftercommit.idle_ms($1, $2)", NULL},
    [PLAN_RAISE_FLOOR] = {"raise_floor", "select * from aftercommit.raise_floor($1, $2, $3)", NULL},
    [PLAN_ADVANCE] = {"advance", "select * from aftercommit.advance($1, $2, $3, $4, $5, $6, $7, $8)", NULL},
    [PLAN_READ_PAGE] = {"read_page", "select * from aftercommit.read_page($1, $2, $3, $4, $5)",
                        "select * from aftercommit.read_page_pinned($1, $2, $3, $4, $5)"},
};

ac_status store_prepare(store *self, ac_error *error) {
    int64_t deadline_ms = store_deadline_ms(self);
    bool direct;
    self->prepared = false;
    AC_TRY(ac_pg_is_direct(self->conn, deadline_ms, &direct, error));
    if (!direct)
        return AC_OK;
    /* The session gets the settings of read_page_pinned(). */
    AC_TRY(
        ac_pg_script(self->conn,
                     "deallocate all; select set_config(split_part(c, '=', 1), split_part(c, '=', 2), false) "
                     "from pg_proc, unnest(proconfig) c where oid = 'aftercommit.read_page_pinned'::regproc",
                     deadline_ms, error));
    for (size_t i = 0; i < AC_COUNT(plans); i++)
        AC_TRY(ac_pg_prepare(self->conn, plans[i].name, plans[i].sql, deadline_ms, error));
    self->prepared = true;
    return AC_OK;
}

ac_pg_statement *store_planned(const store *self, store_plan plan, ac_pg_statement *statement) {
    statement->name = self->prepared ? plans[plan].name : NULL;
    statement->sql = plans[plan].pooled_sql ? plans[plan].pooled_sql : plans[plan].sql;
    return statement;
}
