/* The subscriptions of the config file. */
#include <stdlib.h>

#include "inbox/stream.h"
#include "rpc/serve.h"

static ac_status check(const config *settings, ac_error *error) {
    const subscription_settings *declared = settings->subscriptions.items;
    for (size_t i = 0; i < settings->subscriptions.count; i++)
        if (subscription_check_settings(&declared[i], error) != AC_OK ||
            webhook_check_settings(&declared[i].http, error) != AC_OK)
            return ac_wrap(error, "subscriptions.%s", declared[i].name);
    return AC_OK;
}

static void close_all(subscription_list *list) {
    for (size_t i = 0; i < list->count; i++)
        subscription_close(&list->items[i]);
    free(list->items);
    free(list);
}

static ac_status start(sidecar *host, void **state, ac_error *error) {
    const subscription_settings *declared = host->settings->subscriptions.items;
    size_t count = host->settings->subscriptions.count;
    subscription_list *list = ac_alloc(1, sizeof *list);
    list->host = host;
    list->items = ac_alloc(count, sizeof *list->items);
    for (size_t i = 0; i < count; i++) {
        if (subscription_open(&list->items[list->count++], host, &declared[i], error) != AC_OK) {
            close_all(list);
            return ac_wrap(error, "subscriptions.%s", declared[i].name);
        }
    }
    for (size_t i = 0; i < count; i++)
        subscription_start(&list->items[i]);
    ac_grpc_method method = stream_method(list);
    rpc_offer(&method);
    *state = list;
    return AC_OK;
}

static void stop(void *state) {
    subscription_list *list = state;
    for (size_t i = 0; i < list->count; i++)
        subscription_stop(&list->items[i]);
    for (size_t i = 0; i < list->count; i++)
        subscription_join(&list->items[i]);
    close_all(list);
}

const part inbox_part = {.stage = STAGE_INBOX, .check = check, .start = start, .stop = stop};
