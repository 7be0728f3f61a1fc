/* A thread that renews the owned topics and deletes what has expired. Every sidecar runs one. */
#pragma once

#include "runtime/sidecar.h"

typedef struct janitor janitor;

janitor *janitor_start(const sidecar *owner);
void janitor_stop(janitor *self);
