/* What anyone may read: status and metrics. */
#pragma once

#include "admin/desk.h"
#include "runtime/sidecar.h"

/* The route for a path, or NULL. */
const void *reports_route(const char *path);
desk *reports_open(sidecar *owner);
