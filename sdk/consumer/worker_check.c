/* The existence check before the handler. */
#include <stdlib.h>

#include "consumer/worker.h"

static bool is_ending(void *tenure) {
    return ((ac_tenure *)tenure)->ending;
}

static void refuse(const ac_consumer_options *options, ac_item *item, const char *reason) {
    ac_item_set_reason(item, reason);
    ac_policy_fail(options, item, AC_GIVE_UP);
}

/* One id that does not fit its column fails the whole question, which is then halved until it is found. */
static ac_status ask(ac_worker *worker, ac_item **items, const ac_lookup *lookups, size_t count,
                     ac_answer *answers, ac_error *error) {
    const ac_consumer_options *options = &worker->consumer->plan.options;
    ac_check_wait wait = {
        .timeout_ms = options->check.wait_ms, .is_cancelled = is_ending, .context = worker->tenure};
    ac_status status =
        ac_check(options->check.checker, &options->check.entity, lookups, count, &wait, answers, error);
    if (status == AC_REJECT && count > 1) {
        size_t half = count / 2;
        AC_TRY(ask(worker, items, lookups, half, answers, error));
        return ask(worker, items + half, lookups + half, count - half, answers + half, error);
    }
    if (status == AC_REJECT) {
        refuse(options, items[0], error->message);
        return AC_OK;
    }
    for (size_t i = 0; status == AC_OK && i < count; i++) {
        items[i]->event->answer = &answers[i];
        ac_policy_answer(options, items[i], &answers[i]);
    }
    return status;
}

ac_status ac_worker_check(ac_worker *worker, ac_answer *answers, ac_error *error) {
    const ac_plan *plan = &worker->consumer->plan;
    ac_lookup *lookups = ac_alloc(worker->run.count, sizeof *lookups);
    ac_items asked = {0};
    for (size_t i = 0; i < worker->run.count; i++) {
        ac_item *item = worker->run.at[i];
        const char *id = ac_plan_row_id(plan, item->event);
        if (id) {
            lookups[asked.count] = (ac_lookup){id, item->event->token};
            ac_items_add(&asked, item);
        } else {
            refuse(&plan->options, item, "the event has no id for the existence check to look up");
        }
    }
    ac_status status = asked.count ? ask(worker, asked.at, lookups, asked.count, answers, error) : AC_OK;
    ac_items_drop(&asked);
    free(lookups);
    return status;
}
