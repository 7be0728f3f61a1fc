#include "cli/operator.h"
#include "cli/print.h"
#include "operate/status.h"

typedef struct {
    int64_t limit;
    bool json;
} options;

static const setting flags[] = {
    FLAG(INT, limit, "limit", "How many actions to list.", .fallback = "50", .min = 1, .max = 100000),
    FLAG_JSON,
};

static void print_audit(const json_t *rows) {
    static const print_column columns[] = {{"TIME", "at", COLUMN_TIME},
                                           {"WHO", "actor", COLUMN_PLAIN},
                                           {"ROLE", "role", COLUMN_PLAIN},
                                           {"ACTION", "action", COLUMN_PLAIN},
                                           {"DETAIL", "detail", COLUMN_PLAIN}};
    print_table(rows, columns, AC_COUNT(columns));
    if (!json_array_size(rows))
        print_line("No operator has changed anything.");
}

static int run(const invocation *call, ac_error *error) {
    const options *chosen = call->options;
    session self;
    operator_begin(&self, call, false);
    json_t *rows = NULL;
    ac_status status = operate_audit(&self, chosen->limit, &rows, error);
    return operator_end(&self, status, rows, chosen->json, print_audit);
}

const command audit_command = {
    .name = "audit",
    .summary = "List what operators have changed, newest first.",
    .examples = "aftercommit audit\naftercommit audit --limit 1000 --json",
    .options = {flags, AC_COUNT(flags), sizeof(options)},
    .needs = "database.url",
    .run = run,
};
