/* The relay's outer loop: follow, take the lease when it is free, lead, and start over after a failure. */
#pragma once

#include "relay/presence.h"

/* Returns once `owner->committed` is closed and what was waiting has been published, or could not be. */
void election_run(sidecar *owner, presence *heartbeat);
