#include "cli/operator.h"

#include <inttypes.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/host.h"
#include "base/text.h"
#include "cli/print.h"

enum {
    MAX_INPUT_BYTES = 8 << 20,
    STATEMENT_TIMEOUT_MS = 600000,
    TERMINAL_PROGRESS_MS = 200,
    LOGGED_PROGRESS_MS = 2000
};

static char actor[HOST_NAME_MAX + LOGIN_NAME_MAX + 2];
static int64_t progress_shown_ms;
static bool progress_on_screen;

ac_status operator_take_ids(event_filter *filter, setting_list words, ac_error *error) {
    if (words.count && filter->ids.count)
        return ac_fail(error, AC_FATAL, "give ids as words or with --id, not both");
    if (words.count)
        filter->ids = words;
    return AC_OK;
}

ac_status operator_read(const char *path, ac_buffer *content, ac_error *error) {
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rbe");
    return ac_file_drain(file, path, MAX_INPUT_BYTES, content, error);
}

static void show_progress(int64_t done, int64_t total, const char *waiting_for) {
    bool terminal = isatty(STDERR_FILENO);
    if (ac_now_ms() - progress_shown_ms < (terminal ? TERMINAL_PROGRESS_MS : LOGGED_PROGRESS_MS))
        return;
    progress_shown_ms = ac_now_ms();
    progress_on_screen = terminal;
    ac_buffer line = {0};
    ac_buffer_add_text(&line, terminal ? "\r\033[K" : "");
    if (done >= 0 && total >= 0)
        ac_buffer_printf(&line, "%" PRId64 " of %" PRId64 " done", done, total);
    else if (done >= 0)
        ac_buffer_printf(&line, "%" PRId64 " done", done);
    if (waiting_for) {
        ac_buffer_printf(&line, "%swaiting for ", done >= 0 ? ", " : "");
        print_add_inert(&line, waiting_for);
    }
    (void)fprintf(stderr, "%s%s", line.data, terminal ? "" : "\n");
    ac_buffer_free(&line);
}

void operator_begin(session *self, const invocation *call, bool dry_run) {
    char *host = ac_host_name();
    const struct passwd *user = getpwuid(getuid());
    if (user)
        (void)snprintf(actor, sizeof actor, "%s@%s", user->pw_name, host);
    else
        (void)snprintf(actor, sizeof actor, "%u@%s", getuid(), host);
    free(host);
    ac_utf8_mend(actor, strlen(actor));
    session_init(self, call->settings, "aftercommit command", STATEMENT_TIMEOUT_MS);
    self->actor = actor;
    self->dry_run = dry_run;
    self->progress = show_progress;
    progress_shown_ms = ac_now_ms();
}

int operator_end(session *self, ac_status status, json_t *answer, bool as_json,
                 void (*print)(const json_t *)) {
    session_close(self);
    if (progress_on_screen)
        (void)fputs("\r\033[K", stderr);
    if (status == AC_OK && as_json)
        print_json(answer, true);
    else if (status == AC_OK)
        print(answer);
    json_decref(answer);
    return status == AC_OK ? EXIT_OK : EXIT_FAILED;
}
