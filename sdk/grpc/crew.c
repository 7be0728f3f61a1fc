#include "grpc/crew.h"

#include <stdlib.h>

#include "base/memory.h"

struct ac_grpc_hand {
    ac_grpc_crew *crew;
    ac_grpc_hand *next;
    ac_grpc_hand *next_idle;
    pthread_t thread;
    pthread_cond_t called;
    void (*task)(void *);
    void *argument;
};

static void *serve(void *argument) {
    ac_grpc_hand *hand = argument;
    ac_grpc_crew *crew = hand->crew;
    pthread_mutex_lock(&crew->mutex);
    while (hand->task) {
        pthread_mutex_unlock(&crew->mutex);
        hand->task(hand->argument);
        pthread_mutex_lock(&crew->mutex);
        hand->task = NULL;
        hand->next_idle = crew->idle;
        crew->idle = hand;
        while (!hand->task && !crew->closed)
            pthread_cond_wait(&hand->called, &crew->mutex);
    }
    pthread_mutex_unlock(&crew->mutex);
    return NULL;
}

void ac_grpc_crew_run(ac_grpc_crew *crew, void (*task)(void *), void *argument) {
    pthread_mutex_lock(&crew->mutex);
    ac_grpc_hand *hand = crew->idle;
    if (hand) {
        crew->idle = hand->next_idle;
    } else {
        hand = ac_alloc(1, sizeof *hand);
        *hand = (ac_grpc_hand){.crew = crew, .next = crew->all, .called = PTHREAD_COND_INITIALIZER};
        hand->thread = ac_thread_start("ac-handler", serve, hand);
        crew->all = hand;
    }
    hand->task = task;
    hand->argument = argument;
    pthread_mutex_unlock(&crew->mutex);
    pthread_cond_signal(&hand->called);
}

void ac_grpc_crew_dismiss(ac_grpc_crew *crew) {
    pthread_mutex_lock(&crew->mutex);
    crew->closed = true;
    pthread_mutex_unlock(&crew->mutex);
    for (ac_grpc_hand *hand = crew->all; hand; hand = hand->next) {
        pthread_cond_signal(&hand->called);
        pthread_join(hand->thread, NULL);
    }
    while (crew->all) {
        ac_grpc_hand *hand = crew->all;
        crew->all = hand->next;
        free(hand);
    }
}
