/* The metrics: one table gives both what Prometheus reads and the reference page. No I/O. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"

/* From a status; those that it lacks are left out. `ready` is this process's own. */
void metrics_write(const json_t *status, const char *source, bool ready, ac_buffer *text);
void metrics_reference(ac_buffer *page);
