/* A connection to the sidecar. */
#pragma once

#include "aftercommit/client.h"
#include "client/lane.h"

enum { AC_USUAL_TIMEOUT_MS = 30000 };

struct ac_client {
    ac_grpc_channel *channel;
    ac_lane lane;
};

/* `options`, or the defaults for NULL, with the timeout filled in. */
ac_commit_options ac_commit_options_or_usual(const ac_commit_options *options);
