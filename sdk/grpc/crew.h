/* Threads for handlers that block. A task starts at once, on an idle thread or a new one. */
#pragma once

#include "base/thread.h"

typedef struct ac_grpc_hand ac_grpc_hand;

/* Start with AC_GRPC_CREW_INIT. */
typedef struct {
    pthread_mutex_t mutex;
    ac_grpc_hand *all;
    ac_grpc_hand *idle;
    bool closed;
} ac_grpc_crew;

#define AC_GRPC_CREW_INIT ((ac_grpc_crew){.mutex = PTHREAD_MUTEX_INITIALIZER})

void ac_grpc_crew_run(ac_grpc_crew *crew, void (*task)(void *), void *argument);
/* Waits for the tasks in hand, and ends the threads. */
void ac_grpc_crew_dismiss(ac_grpc_crew *crew);
