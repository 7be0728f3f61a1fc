/* A throwaway PostgreSQL, run as a child process. Start it before gRPC, which does not survive a fork. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

typedef struct {
    char folder[64];
    pid_t server;
    char url[160];
} dev_postgres;

/* `port` 0 picks a free one. Call dev_postgres_stop() whatever the outcome. */
AC_MUST_USE ac_status dev_postgres_start(dev_postgres *self, int port, ac_error *error);
/* Stops it and deletes its data. */
void dev_postgres_stop(dev_postgres *self);
