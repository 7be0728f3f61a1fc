#include "operate/replay.h"

#include <inttypes.h>

#include "cli/operator.h"
#include "cli/print.h"

typedef struct {
    replay_request request;
    bool rerun;
    bool resend;
    bool all;
    bool dry_run;
    bool json;
} options;

static const setting flags[] = {
    FLAGS_FILTER(request.filter),
    FLAG(BOOL, all, "all", "Replay without a filter."),
    FLAG(BOOL, rerun, "rerun", "Consumers run the events again, even those that they have handled."),
    FLAG(BOOL, resend, "resend", "Consumers skip the events that they have handled, and run the rest."),
    FLAG(INT, request.per_second, "rate", "The most events per second; 0 is as fast as the relay takes them.",
         .fallback = "5000", .max = 10000000),
    FLAG(TEXT, request.continued, "continue", "Go on with the interrupted replay that has this id."),
    FLAG_DRY_RUN,
    FLAG_JSON,
};

static void print_replay(const json_t *replay) {
    print_line("%s: replay %" PRId64 " events. Consumers %s.",
               json_flag_at(replay, "dry_run") ? "Would" : "Done", json_int_at(replay, "events"),
               json_flag_at(replay, "rerun") ? "run them again" : "skip those that they have handled");
    if (json_at(replay, "kept_since"))
        print_line("What was published before %s is no longer kept.",
                   print_time(json_text_at(replay, "kept_since")).text);
}

static ac_status check_flags(const options *chosen, ac_error *error) {
    bool filtered = !filter_is_empty(&chosen->request.filter);
    if (chosen->request.continued)
        return filtered || chosen->all || chosen->rerun || chosen->resend
                   ? ac_fail(error, AC_FATAL, "--continue keeps the replay's own filter and mode")
                   : AC_OK;
    if (chosen->rerun == chosen->resend) {
        ac_fail(error, AC_FATAL, "say whether consumers run the events again");
        return ac_hint(error, "with --rerun they do; with --resend they skip those that they have handled");
    }
    return filtered || chosen->all ? AC_OK
                                   : ac_fail(error, AC_FATAL, "say which events: by a filter, or --all");
}

static int run(const invocation *call, ac_error *error) {
    const options *chosen = call->options;
    if (check_flags(chosen, error) != AC_OK)
        return EXIT_USAGE;
    replay_request request = chosen->request;
    request.rerun = chosen->rerun;
    session self;
    operator_begin(&self, call, chosen->dry_run);
    json_t *answer = NULL;
    ac_status status = operate_replay(&self, &request, &answer, error);
    bool found = json_int_at(answer, "events");
    int code = operator_end(&self, status, answer, chosen->json, print_replay);
    return code == EXIT_OK && !found ? EXIT_UNMET : code;
}

const command replay_command = {
    .name = "replay",
    .summary =
        "Publish retained events again, in their order and under their ids. Exits with 3 if there is none.",
    .examples = "aftercommit replay --topic orders --since 2h --resend --dry-run\n"
                "aftercommit replay --key 42 --rerun",
    .options = {flags, AC_COUNT(flags), sizeof(options)},
    .needs = "database.url",
    .run = run,
};
