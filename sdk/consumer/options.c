#include "consumer/options.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"

#define HEADER_PREFIX "header:"

enum {
    MAX_NAME_BYTES = 255,
    MAX_TOPIC_BYTES = 249,
    SECOND = 1000,
    MINUTE = 60 * SECOND,
    DAY = 1440 * MINUTE
};

static void add_name(ac_names *names, const char *name) {
    for (size_t i = 0; i < names->count; i++)
        if (strcmp(names->at[i], name) == 0)
            return;
    names->at = ac_realloc((void *)names->at, names->count + 1, sizeof(char *));
    names->at[names->count++] = ac_strdup(name);
}

static ac_names split(const char *list) {
    ac_names names = {0};
    char *copy = ac_strdup(list);
    for (char *rest = copy, *name; (name = strsep(&rest, ","));)
        if (*ac_trim(name))
            add_name(&names, name);
    free(copy);
    return names;
}

static ac_status check_lists(const ac_plan *plan, ac_error *error) {
    static const char topic_letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    if (!plan->topics.count)
        return ac_fail(error, AC_FATAL, "topics is required");
    for (size_t i = 0; i < plan->topics.count; i++) {
        const char *topic = plan->topics.at[i];
        if (topic[strspn(topic, topic_letters)] || strlen(topic) > MAX_TOPIC_BYTES) {
            ac_fail(error, AC_FATAL, "\"%s\" is not a topic's name", topic);
            return ac_hint(error, "list each topic in full, with commas between them");
        }
    }
    for (size_t i = 0; i < plan->types.count; i++) {
        const char *star = strchr(plan->types.at[i], '*');
        if (star && star[1])
            return ac_fail(error, AC_FATAL, "in the type \"%s\", * can only come last", plan->types.at[i]);
    }
    return AC_OK;
}

static ac_status check_names(const ac_consumer_options *options, ac_error *error) {
    size_t size = options->name ? strlen(options->name) : 0;
    if (!size || size > MAX_NAME_BYTES || !ac_utf8_valid(options->name, size))
        return ac_fail(error, AC_FATAL, "name is required, as up to %d bytes of UTF-8", MAX_NAME_BYTES);
    if (!ac_secret_is_set(options->database.url))
        return ac_fail(error, AC_FATAL, "database.url is required");
    if (!options->kafka.brokers || !*options->kafka.brokers)
        return ac_fail(error, AC_FATAL, "kafka.brokers is required");
    const char *from = options->check.id_from;
    if (from && strcmp(from, "subject") != 0 && strcmp(from, "key") != 0 &&
        (strncmp(from, HEADER_PREFIX, strlen(HEADER_PREFIX)) != 0 || !from[strlen(HEADER_PREFIX)]))
        return ac_fail(error, AC_FATAL, "check.id_from is \"%s\", not subject, key or header:NAME", from);
    return AC_OK;
}

static ac_status check_numbers(const ac_consumer_options *options, ac_error *error) {
    const struct {
        const char *name;
        int64_t value;
        int64_t most;
    } numbers[] = {
        {"workers", options->workers, 1024},
        {"batch_size", options->batch_size, 10000},
        {"timeout_ms", options->timeout_ms, 20LL * DAY},
        {"drain_ms", options->drain_ms, DAY},
        {"max_attempts", options->max_attempts, 1000000000},
        {"backoff_ms", options->backoff_ms, 30LL * DAY},
        {"max_backoff_ms", options->max_backoff_ms, 30LL * DAY},
        {"claim_retention_ms", options->claim_retention_ms, 36500LL * DAY},
        {"start", options->start, AC_START_COMMITTED},
        {"check.on_absent", options->check.on_absent, AC_ON_ABSENT_SKIP},
        {"check.wait_ms", options->check.wait_ms, DAY},
    };
    for (size_t i = 0; i < AC_COUNT(numbers); i++)
        if (numbers[i].value < 0 || numbers[i].value > numbers[i].most)
            return ac_fail(error, AC_FATAL, "%s is %" PRId64 ", and must be from 0 to %" PRId64,
                           numbers[i].name, numbers[i].value, numbers[i].most);
    return AC_OK;
}

#define DEFAULT(member, value) (options->member = options->member ? options->member : (value))

static void fill_defaults(ac_consumer_options *options) {
    DEFAULT(group, options->name);
    DEFAULT(workers, 8);
    DEFAULT(batch_size, options->batch_handler ? 500 : 64);
    DEFAULT(timeout_ms, 5 * MINUTE);
    DEFAULT(drain_ms, 10 * SECOND);
    DEFAULT(max_attempts, 20);
    DEFAULT(backoff_ms, SECOND);
    DEFAULT(max_backoff_ms, AC_MAX(5 * MINUTE, options->backoff_ms));
    DEFAULT(claim_retention_ms, 7 * DAY);
    DEFAULT(check.wait_ms, SECOND);
}

ac_status ac_plan_init(ac_plan *plan, const ac_consumer_options *options, ac_error *error) {
    const ac_consumer_check *check = &options->check;
    *plan = (ac_plan){.options = *options,
                      .topics = split(options->topics),
                      .types = split(options->types),
                      .checks = check->entity.name || check->entity.table};
    AC_TRY(check_names(options, error));
    AC_TRY(check_lists(plan, error));
    AC_TRY(check_numbers(options, error));
    if (!plan->checks && (check->checker || check->entity.when.count || check->on_absent))
        return ac_fail(error, AC_FATAL, "check.entity needs a name or a table");
    if (plan->checks && !check->checker && !check->entity.table)
        return ac_fail(error, AC_FATAL, "check.entity needs a table, unless check.checker asks an owner");
    fill_defaults(&plan->options);
    if (plan->checks)
        plan->options.batch_size = AC_MIN(plan->options.batch_size, AC_CHECK_MAX_LOOKUPS);
    return AC_OK;
}

static void free_names(ac_names *names) {
    for (size_t i = 0; i < names->count; i++)
        free(names->at[i]);
    free((void *)names->at);
}

void ac_plan_free(ac_plan *plan) {
    free_names(&plan->topics);
    free_names(&plan->types);
}

bool ac_plan_wants_type(const ac_plan *plan, const char *type) {
    for (size_t i = 0; i < plan->types.count; i++) {
        const char *pattern = plan->types.at[i];
        size_t size = strlen(pattern);
        if (strncmp(pattern, type ? type : "", pattern[size - 1] == '*' ? size - 1 : size + 1) == 0)
            return true;
    }
    return !plan->types.count;
}

const char *ac_plan_row_id(const ac_plan *plan, const ac_event *event) {
    const char *from = plan->options.check.id_from;
    if (from ? strcmp(from, "subject") == 0 : event->subject != NULL)
        return event->subject;
    bool is_key = !from || strcmp(from, "key") == 0;
    ac_bytes id = is_key ? event->key : ac_event_header(event, from + strlen(HEADER_PREFIX));
    return id.data && ac_utf8_valid(id.data, id.size) ? id.data : NULL;
}
