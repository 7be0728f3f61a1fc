#include "operate/doctor.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "operate/checkup.h"
#include "operate/json.h"
#include "runtime/sidecar.h"

static void add(checkup *self, const char *name, check_result result, const char *message, const char *fix) {
    static const char *const results[] = {"ok", "warning", "failed"};
    json_array_append_new(self->checks, json_pack("{ss ss ss ss?}", "name", name, "result", results[result],
                                                  "message", message, "fix", fix));
}

void checkup_pass(checkup *self, const char *name, const char *format, ...) {
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    ac_utf8_mend(message, strlen(message));
    add(self, name, CHECK_OK, message, NULL);
}

void checkup_note(checkup *self, const char *name, check_result result, const ac_error *finding,
                  const char *usual_fix) {
    add(self, name, result, finding->message, *finding->hint ? finding->hint : usual_fix);
}

static bool check_schema(checkup *self) {
    session *database = self->database;
    ac_error error;
    PGresult *rows;
    if (session_run(database,
                    AC_PG_PLAIN("select current_setting('server_version'), current_user, current_database()"),
                    &rows, &error) != AC_OK) {
        checkup_note(self, "database", CHECK_FAILED, &error,
                     "check AFTERCOMMIT_DATABASE_URL, and that the primary is up");
        return false;
    }
    checkup_pass(self, "database", "PostgreSQL %s, as %s in %s", PQgetvalue(rows, 0, 0),
                 PQgetvalue(rows, 0, 1), PQgetvalue(rows, 0, 2));
    PQclear(rows);
    if (session_run(database, AC_PG_PLAIN("select aftercommit.check_grants()"), NULL, &error) != AC_OK) {
        bool denied = strcmp(error.sqlstate, "42501") == 0;
        if (denied)
            ac_hint(&error,
                    "have the schema's owner run the output of `aftercommit migrate --print --role %s`",
                    PQuser(database->conn));
        checkup_note(self, denied ? "grants" : "schema", CHECK_FAILED, &error, "aftercommit migrate");
        return false;
    }
    checkup_pass(self, "grants", "the role has every right that a sidecar needs");
    if (session_ask(database,
                    AC_PG_SQL("select aftercommit.op_doctor($1, $2)", AC_PG_TEXT(database->settings->source),
                              AC_PG_INT(database->settings->stalled_after_ms)),
                    &self->facts, &error) != AC_OK) {
        checkup_note(self, "schema", CHECK_FAILED, &error, "aftercommit migrate");
        return false;
    }
    checkup_pass(self, "schema", "it is installed");
    return true;
}

static void relate_facts(checkup *self) {
    const json_t *checks = json_at(self->facts, "checks");
    for (size_t i = 0; i < json_array_size(checks); i++) {
        const json_t *check = json_array_get(checks, i);
        const char *fix = json_text_at(check, "fix");
        check_result fault = json_flag_at(check, "grave") ? CHECK_FAILED : CHECK_WARNING;
        add(self, json_shown_at(check, "name"), fix ? fault : CHECK_OK, json_shown_at(check, "message"), fix);
    }
    const json_t *problems = json_at(self->facts, "status.problems");
    for (size_t i = 0; i < json_array_size(problems); i++) {
        const json_t *problem = json_array_get(problems, i);
        const char *code = json_shown_at(problem, "code");
        const char *fix = json_text_at(problem, "fix");
        bool grave = strcmp(code, "stalled") == 0 || strcmp(code, "stopped") == 0 ||
                     (strcmp(code, "relay") == 0 && json_array_size(json_at(self->facts, "status.sidecars")));
        add(self, "status", grave ? CHECK_FAILED : CHECK_WARNING, json_shown_at(problem, "message"),
            fix && strcmp(fix, "aftercommit doctor") != 0 ? fix : NULL);
    }
    if (!json_array_size(problems))
        checkup_pass(self, "status", "%s", json_shown_at(self->facts, "status.summary"));
}

json_t *operate_doctor(session *self, bool with_canary) {
    checkup work = {.database = self, .checks = json_array()};
    ac_error error;
    if (sidecar_check(self->settings, &error) == AC_OK)
        checkup_pass(&work, "settings", "they are valid, and fit together");
    else
        checkup_note(&work, "settings", CHECK_FAILED, &error, "`aftercommit settings` explains each");
    if (check_schema(&work))
        relate_facts(&work);
    checkup_kafka(&work, with_canary);
    json_decref(work.facts);
    bool ok = true;
    for (size_t i = 0; i < json_array_size(work.checks); i++)
        ok &= strcmp(json_shown_at(json_array_get(work.checks, i), "result"), "failed") != 0;
    return json_pack("{sb so}", "ok", ok, "checks", work.checks);
}
