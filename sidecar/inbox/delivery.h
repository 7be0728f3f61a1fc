/* An event as Inbox.Subscribe sends it. No I/O. */
#pragma once

#include "aftercommit/consumer.h"
#include "aftercommit/v1/inbox.pb-c.h"

/* The message borrows from `event` and `consumer`. Release it with delivery_clear(). */
void delivery_fill(Aftercommit__V1__SubscribeResponse *message, const char *consumer, const ac_event *event);
void delivery_clear(Aftercommit__V1__SubscribeResponse *message);
