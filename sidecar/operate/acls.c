/* The least rights in Kafka for a set of settings. Read and Write imply Describe. No I/O. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "inbox/settings.h"
#include "operate/checkup.h"
#include "operate/doctor.h"
#include "operate/json.h"

char *checkup_own_topic(const config *settings, const char *rest) {
    return ac_format("aftercommit.%s.%s", settings->source, rest);
}

/* Takes over `name`, in which a star at the end makes a prefix. `operations` ends with NULL. */
static void allow(json_t *acls, const char *resource, char *name, const char *const *operations) {
    size_t size = strlen(name);
    bool prefixed = size > 1 && name[size - 1] == '*';
    size_t count = 0;
    while (operations[count])
        count++;
    json_array_append_new(acls, json_pack("{ss ss% ss so}", "resource", resource, "name", name,
                                          size - prefixed, "pattern", prefixed ? "prefixed" : "literal",
                                          "operations", json_texts(operations, count)));
    free(name);
}

#define OPERATIONS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void allow_publishing(json_t *acls, const config *settings) {
    const char *const *writing =
        OPERATIONS("Write", "DescribeConfigs", settings->create_topics ? "Create" : NULL);
    for (size_t i = 0; i < settings->topics.count; i++)
        allow(acls, "topic", ac_strdup(settings->topics.items[i]), writing);
    if (!settings->topics.count) {
        allow(acls, "topic", ac_strdup(settings->source), writing);
        allow(acls, "topic", ac_format("%s.*", settings->source), writing);
    }
    const char *const *keeping = OPERATIONS("Read", "Write", "DescribeConfigs", "Create");
    allow(acls, "topic", checkup_own_topic(settings, "*"), keeping);
    if (settings->cursor_topic)
        allow(acls, "topic", ac_strdup(settings->cursor_topic), keeping);
    if (strcasecmp(settings->ownership_topic, "off") != 0)
        allow(acls, "topic", ac_strdup(settings->ownership_topic), OPERATIONS("Read", "Write", "Create"));
    const char *id = settings->transactional_id ? settings->transactional_id : settings->cursor_topic;
    if (settings->delivery == DELIVERY_EXACTLY_ONCE)
        allow(acls, "transactional-id", id ? ac_strdup(id) : checkup_own_topic(settings, "*"),
              OPERATIONS("Write"));
}

static void allow_subscription(json_t *acls, const char *source, const subscription_settings *each) {
    allow(acls, "group", each->group ? ac_strdup(each->group) : ac_format("%s.%s", source, each->name),
          OPERATIONS("Read"));
    for (size_t i = 0; i < each->topics.count; i++) {
        allow(acls, "topic", ac_strdup(each->topics.items[i]), OPERATIONS("Read"));
        if (each->dead_letters)
            allow(acls, "topic", ac_format("%s-dlt", each->topics.items[i]), OPERATIONS("Write", "Create"));
    }
}

json_t *operate_acls(const config *settings) {
    json_t *acls = json_array();
    allow_publishing(acls, settings);
    const subscription_settings *subscriptions = settings->subscriptions.items;
    for (size_t i = 0; i < settings->subscriptions.count; i++)
        allow_subscription(acls, settings->source, &subscriptions[i]);
    return acls;
}
