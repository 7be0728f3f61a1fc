/* Serving Inbox.Subscribe. */
#pragma once

#include "grpc/server.h"
#include "inbox/subscription.h"

typedef struct {
    sidecar *host;
    subscription *items;
    size_t count;
} subscription_list;

ac_grpc_method stream_method(subscription_list *subscriptions);
