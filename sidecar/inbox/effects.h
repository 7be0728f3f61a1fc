/* The statements and events that an acknowledgement carries. */
#pragma once

#include "aftercommit/v1/inbox.pb-c.h"
#include "consumer/hosted.h"
#include "runtime/sidecar.h"

/* Takes over `ack`, and has the engine commit its work together with the record that `event` is done. Work
 * that is malformed or not allowed fails the attempt. */
ac_verdict effects_accept(sidecar *host, const ac_event *event, Aftercommit__V1__SubscribeRequest__Ack *ack,
                          ac_hosted_work *pending);
