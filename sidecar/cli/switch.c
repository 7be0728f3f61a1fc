#include "cli/switch.h"

#include <string.h>

#include "cli/operator.h"
#include "cli/print.h"
#include "operate/status.h"

typedef switch_options options;

const setting switch_flags[] = {
    FLAG(TEXT, topic, "topic", "Only this topic. While it is paused its events are parked, in order."),
    FLAG(TEXT, subscription, "subscription", "A subscription on this database, instead of publishing."),
    FLAG_DRY_RUN,
    FLAG_JSON,
};

static void print_switch(const json_t *answer) {
    if (json_flag_at(answer, "changed"))
        print_line("%s: %s.", json_flag_at(answer, "dry_run") ? "Would" : "Done",
                   json_shown_at(answer, "change"));
    else
        print_line("Nothing to do: it is %s paused.",
                   strcmp(json_shown_at(answer, "action"), "pause") == 0 ? "already" : "not");
}

int switch_run(const invocation *call, bool pausing, ac_error *error) {
    const options *chosen = call->options;
    session self;
    operator_begin(&self, call, chosen->dry_run);
    json_t *answer = NULL;
    ac_status status = operate_switch(&self, pausing, chosen->topic, chosen->subscription, &answer, error);
    return operator_end(&self, status, answer, chosen->json, print_switch);
}
