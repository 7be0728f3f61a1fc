#include "client/lane.h"

#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

/* A second call is on its way while the first commits. A shared call stays small enough for the sidecar to
 * let it share a transaction in turn. */
enum { MAX_CALLS = 2, CALL_EVENTS = 100, CALL_BYTES = 60 << 10 };

struct ac_rider {
    const ac_encoded_work *work;
    size_t bytes;
    int64_t deadline_ms;
    ac_result *result;
    ac_error *error;
    ac_status status;
    sem_t told;
    enum { RIDER_LEADS, RIDER_ANSWERED, RIDER_GOES_ALONE } role;
    ac_rider *prev, *next;
};

static const ac_commit_options usual_options;

/* The leader, and as many of the waiting as fit. */
static ac_rider *board(ac_lane *lane, ac_rider *leader, size_t *events) {
    ac_rider *group = NULL;
    size_t bytes = leader->bytes;
    *events = leader->work->n_events;
    DL_APPEND(group, leader);
    pthread_mutex_lock(&lane->mutex);
    for (ac_rider *next; (next = lane->waiting);) {
        if (*events + next->work->n_events > CALL_EVENTS || bytes + next->bytes > CALL_BYTES)
            break;
        *events += next->work->n_events;
        bytes += next->bytes;
        DL_DELETE(lane->waiting, next);
        DL_APPEND(group, next);
    }
    pthread_mutex_unlock(&lane->mutex);
    return group;
}

static void give_ids(ac_rider *rider, char *const *ids) {
    Aftercommit__V1__CommitResponse *own = ac_message_new(&aftercommit__v1__commit_response__descriptor);
    own->event_ids = ac_alloc(rider->work->n_events, sizeof *own->event_ids);
    for (; own->n_event_ids < rider->work->n_events; own->n_event_ids++)
        own->event_ids[own->n_event_ids] = ac_strdup(ids[own->n_event_ids]);
    rider->result->message = &own->base;
    rider->result->content = *own;
}

static void call_for_group(ac_grpc_channel *channel, ac_rider *group, size_t events) {
    ac_encoded_work all = {.events = ac_alloc(events, sizeof *all.events)};
    int64_t deadline_ms = INT64_MAX;
    for (ac_rider *rider = group; rider; rider = rider->next) {
        memcpy((void *)(all.events + all.n_events), (void *)rider->work->events,
               rider->work->n_events * sizeof *all.events);
        all.n_events += rider->work->n_events;
        deadline_ms = AC_MIN(deadline_ms, rider->deadline_ms);
    }
    ac_result shared = AC_RESULT_INIT;
    ac_error error;
    ac_status status = ac_commit_call(channel, &all, &usual_options, deadline_ms, &shared, &error);
    size_t first = 0;
    for (ac_rider *rider = group; rider; first += rider->work->n_events, rider = rider->next) {
        /* A refusal may be another rider's fault. */
        rider->role = shared.outcome == AC_NOT_COMMITTED && group->next ? RIDER_GOES_ALONE : RIDER_ANSWERED;
        rider->status = status;
        *rider->result = (ac_result){.outcome = shared.outcome, .code = shared.code, .failed_statement = -1};
        if (status != AC_OK && rider->role == RIDER_ANSWERED)
            *rider->error = error;
        if (status == AC_OK && shared.content.n_event_ids == events)
            give_ids(rider, shared.content.event_ids + first);
    }
    ac_message_free(shared.message);
    free((void *)all.events);
}

static void lead(ac_lane *lane, ac_grpc_channel *channel, ac_rider *leader) {
    size_t events;
    ac_rider *group = board(lane, leader, &events);
    call_for_group(channel, group, events);
    pthread_mutex_lock(&lane->mutex);
    ac_rider *successor = lane->waiting;
    if (successor)
        DL_DELETE(lane->waiting, successor);
    else
        lane->call_count--;
    pthread_mutex_unlock(&lane->mutex);
    if (successor)
        sem_post(&successor->told);
    for (ac_rider *rider = group->next, *next; rider; rider = next) {
        next = rider->next; /* A rider is gone once told. */
        sem_post(&rider->told);
    }
}

ac_status ac_lane_commit(ac_lane *lane, ac_grpc_channel *channel, const ac_encoded_work *work,
                         int64_t deadline_ms, ac_result *result, ac_error *error) {
    ac_rider self = {work,        protobuf_c_message_get_packed_size(&work->base),
                     deadline_ms, result,
                     error,       .role = RIDER_LEADS};
    if (self.bytes > CALL_BYTES || work->n_events > CALL_EVENTS)
        return ac_commit_call(channel, work, &usual_options, deadline_ms, result, error);
    sem_init(&self.told, 0, 0);
    pthread_mutex_lock(&lane->mutex);
    bool waits = lane->call_count == MAX_CALLS;
    if (waits)
        DL_APPEND(lane->waiting, &self);
    else
        lane->call_count++;
    pthread_mutex_unlock(&lane->mutex);
    /* Those ahead have the same timeout and came first, so this wait ends by the deadline. */
    while (waits && sem_wait(&self.told) != 0)
        continue;
    sem_destroy(&self.told);
    if (self.role == RIDER_LEADS)
        lead(lane, channel, &self);
    if (self.role == RIDER_ANSWERED)
        return self.status;
    return ac_commit_call(channel, work, &usual_options, deadline_ms, result, error);
}
