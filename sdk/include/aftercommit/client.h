/* Part of <aftercommit.h>: writing, through the sidecar or on a connection of your own. */
#pragma once

#include "aftercommit/endpoint.h"
