#include "admin/metrics.h"

#include <string.h>

#include "operate/json.h"

/* Where a metric's series come from: an object of the status, or each element of one of its arrays. */
typedef struct {
    const char *title;
    const char *list;  /* NULL for the status itself. */
    const char *label; /* Tells the elements apart, */
    const char *by;    /* by this member. */
} scope;

static const scope process = {.title = "This process"};
static const scope outbox = {.title = "The outbox"};
static const scope subscriptions = {"Each subscription", "subscriptions", "subscription", "name"};
static const scope reconciles = {"Each reconcile that ran in the last day", "reconciles", "reconcile",
                                 "name"};
static const scope notices = {"Each kind of notice", "notice_kinds", "kind", "kind"};

typedef struct {
    const char *name; /* A counter's ends with _total. */
    const scope *scope;
    const char *path;
    const char *help;
} metric;

static const metric table[] = {
    {"ready", &process, "ready", "1 while this sidecar takes writes."},
    {"database_up", &process, "database_up",
     "1 if the database answered this scrape. Otherwise all other metrics but the above are missing."},
    {"stalled", &outbox, "stalled", "1 while the oldest sendable event is older than `stalled_after`."},
    {"stopped", &outbox, "stopped", "1 while publishing waits for a person."},
    {"paused", &outbox, "paused", "1 while an operator has paused all publishing."},
    {"sidecars", &outbox, "counts.sidecars", "Sidecars whose heartbeat is fresh."},
    {"relay_leading", &outbox, "counts.leading", "1 while a sidecar holds the lease and reports no failure."},
    {"lease_terms_total", &outbox, "term", "Grants of the lease. Each is a start, a handover or a recovery."},
    {"published_events_total", &outbox, "published.total", "Events that Kafka has confirmed."},
    {"backlog_events", &outbox, "backlog.events",
     "Events that are committed and due, and neither published nor parked."},
    {"backlog_age_seconds", &outbox, "backlog.oldest_seconds", "How long the oldest of them has waited."},
    {"publish_latency_median_seconds", &outbox, "published.latency.median_seconds",
     "From a batch's first commit until it is done: the median of up to 500 batches of the last minute. "
     "Missing while idle."},
    {"publish_latency_max_seconds", &outbox, "published.latency.max_seconds",
     "The worst of the same batches."},
    {"parked_events", &outbox, "parked.events", "Events that the relay has parked."},
    {"held_keys", &outbox, "parked.held_keys", "Keys that wait behind an event that Kafka refuses."},
    {"held_topics", &outbox, "parked.held_topics", "Topics that Kafka refuses."},
    {"paused_topics", &outbox, "parked.paused_topics", "Topics that an operator has paused."},
    {"delayed_events", &outbox, "delayed.events", "Events that wait for their time."},
    {"subscription_consumers", &subscriptions, "consumers", "Running consumers."},
    {"subscription_paused", &subscriptions, "paused", "1 while an operator has paused it."},
    {"subscription_lag_events", &subscriptions, "lag",
     "Offsets in Kafka that it has not reached, as a consumer last saw them."},
    {"subscription_lag_seconds", &subscriptions, "lag_seconds",
     "While it lags: how long ago it was last caught up."},
    {"subscription_retrying_events", &subscriptions, "waiting", "Parked events that will be tried again."},
    {"subscription_held_events", &subscriptions, "held",
     "Parked events that wait behind another of their key."},
    {"subscription_dead_events", &subscriptions, "dead", "Parked events that wait for an operator."},
    {"subscription_handled_total", &subscriptions, "handled", "Events handled."},
    {"subscription_retries_total", &subscriptions, "retries",
     "Attempts that failed and were to be repeated."},
    {"subscription_deaths_total", &subscriptions, "died", "Times that it gave up on an event."},
    {"subscription_duplicates_total", &subscriptions, "duplicates", "Events skipped as already handled."},
    {"subscription_filtered_total", &subscriptions, "filtered", "Events skipped for their type."},
    {"subscription_skipped_absent_total", &subscriptions, "skipped_absent",
     "Events skipped because their row is absent."},
    {"subscription_skipped_state_total", &subscriptions, "skipped_state",
     "Events skipped by the state check."},
    {"reconcile_failed", &reconciles, "failed",
     "1 if it has a schedule and its last run failed, or left a row without its event."},
    {"reconcile_events_total", &reconciles, "total", "Events that it has emitted."},
    {"notice_age_seconds", &notices, "seconds",
     "Since the newest notice: `rewind`, `kafka_rewind`, `partitions` or `ownership`. Notices stay for a "
     "week."},
};

static const char *type_of(const metric *row) {
    const char *last = strrchr(row->name, '_');
    return last && strcmp(last, "_total") == 0 ? "counter" : "gauge";
}

static void add_label_value(ac_buffer *text, const char *value) {
    for (; *value; value++) {
        bool special = strchr("\\\"\n", *value);
        ac_buffer_printf(text, "%s%c", special ? "\\" : "", *value == '\n' ? 'n' : *value);
    }
}

static void add_series(ac_buffer *text, const metric *row, const json_t *holder, const char *source) {
    if (!json_at(holder, row->path))
        return;
    ac_buffer_printf(text, "aftercommit_%s{source=\"%s", row->name, source);
    if (row->scope->list) {
        ac_buffer_printf(text, "\",%s=\"", row->scope->label);
        add_label_value(text, json_shown_at(holder, row->scope->by));
    }
    ac_buffer_printf(text, "\"} %.15g\n", json_number_at(holder, row->path));
}

void metrics_write(const json_t *status, const char *source, bool ready, ac_buffer *text) {
    json_t *own = json_pack("{sb sb}", "ready", ready, "database_up", json_at(status, "at") != NULL);
    for (const metric *row = table; row < table + AC_COUNT(table); row++) {
        ac_buffer_printf(text, "# HELP aftercommit_%s %s\n# TYPE aftercommit_%s %s\n", row->name, row->help,
                         row->name, type_of(row));
        const json_t *list = row->scope->list ? json_at(status, row->scope->list) : NULL;
        if (!row->scope->list)
            add_series(text, row, row->scope == &process ? own : status, source);
        for (size_t i = 0; i < json_array_size(list); i++)
            add_series(text, row, json_array_get(list, i), source);
    }
    json_decref(own);
}

void metrics_reference(ac_buffer *page) {
    ac_buffer_add_text(
        page,
        "# Metrics\n\n<!-- Written by `aftercommit metrics`. -->\n\n"
        "Each sidecar serves these at `/metrics`, for Prometheus. All but the first two come from the "
        "database, so\n"
        "every sidecar of a service reports the same values: take `max by (source)`, never `sum`. Counters "
        "survive\n"
        "restarts.\n\n"
        "Every series has the label `source`. No label holds a topic, key or event type, and at most 200\n"
        "subscriptions and 100 reconciles are reported. A scrape reads a bounded number of rows, so counts "
        "above\n"
        "2,000 can be estimates.\n\n"
        "[Alert rules and a Grafana dashboard](../deploy/monitoring) use them; the [runbook](runbook.md) "
        "explains\n"
        "each alert.\n");
    for (const metric *row = table; row < table + AC_COUNT(table); row++) {
        if (row == table || row->scope != row[-1].scope) {
            ac_buffer_printf(page, "\n## %s\n\n", row->scope->title);
            if (row->scope->label)
                ac_buffer_printf(page, "With the label `%s`.\n\n", row->scope->label);
            ac_buffer_add_text(page, "| Metric | Type | Meaning |\n|---|---|---|\n");
        }
        ac_buffer_printf(page, "| `aftercommit_%s` | %s | %s |\n", row->name, type_of(row), row->help);
    }
}
