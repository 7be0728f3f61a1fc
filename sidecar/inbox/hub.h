/* Where the engine's workers meet the Inbox.Subscribe streams of one subscription. Thread-safe. */
#pragma once

#include "aftercommit/v1/inbox.pb-c.h"
#include "consumer/hosted.h"
#include "grpc/call.h"
#include "inbox/settings.h"
#include "runtime/sidecar.h"

typedef struct hub hub;
typedef struct subscriber subscriber;

hub *hub_new(sidecar *host, const subscription_settings *settings);
/* From here on the hub keeps this consumer's capacity at what its subscribers can take. */
void hub_attach(hub *self, ac_consumer *consumer);
void hub_free(hub *self);

/* Sends the event to a subscriber and waits for the answer. */
ac_verdict hub_handle(hub *self, const ac_event *event, ac_hosted_work *pending);

/* The rest is for a stream's own thread. */

subscriber *hub_join(hub *self, ac_grpc_call *call, uint32_t window);
/* Takes over a request that answers or extends the delivery `id`. */
void subscriber_answer(subscriber *self, uint64_t id, Aftercommit__V1__SubscribeRequest *request);
/* Ends further deliveries. True once none is unanswered. */
bool subscriber_drain(subscriber *self);
/* Takes back the unanswered deliveries, as failed attempts if `vanished`. Once this has returned, the hub no
 * longer uses the call. */
void subscriber_leave(subscriber *self, bool vanished);
