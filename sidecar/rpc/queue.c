/* Admitting Commit calls and giving them threads. Small calls that have only events wait in a lane of their
 * own, and all that have gathered there share the next transaction. */
#include <stdlib.h>
#include <utlist.h>

#include "base/clock.h"
#include "grpc/crew.h"
#include "rpc/bounds.h"
#include "rpc/commit.h"
#include "rpc/transaction.h"

enum { SMALL_BYTES = 64 << 10, SMALL_EVENTS = 100, GROUP_BYTES = 512 << 10, GROUP_EVENTS = 2000 };
/* One group works while the other waits for the disk. */
enum { GROUP_THREADS = 2 };

struct commit_queue {
    ac_grpc_crew crew;
    pthread_mutex_t mutex; /* Guards the rest. */
    commit_job *alone;
    commit_job *together;
    int64_t alone_threads;
    int together_threads;
    int64_t job_count; /* Waiting or running, as are the bytes. */
    size_t bytes;
};

commit_queue *commit_queue_new(void) {
    commit_queue *queue = ac_alloc(1, sizeof *queue);
    *queue = (commit_queue){.crew = AC_GRPC_CREW_INIT, .mutex = PTHREAD_MUTEX_INITIALIZER};
    return queue;
}

void commit_queue_free(commit_queue *queue) {
    ac_grpc_crew_dismiss(&queue->crew);
    free(queue);
}

/* Their room is free before their callers hear, or a caller's next call could be refused for its last. */
static void answer_all(outbox_service *service, commit_job *jobs) {
    commit_queue *queue = service->commits;
    pthread_mutex_lock(&queue->mutex);
    for (commit_job *job = jobs; job; job = job->next) {
        queue->job_count--;
        queue->bytes -= ac_grpc_request_size(job->call);
    }
    pthread_mutex_unlock(&queue->mutex);
    commit_job *job;
    commit_job *next;
    DL_FOREACH_SAFE (jobs, job, next)
        commit_answer(service, job);
}

static commit_job *take_one(commit_queue *queue) {
    pthread_mutex_lock(&queue->mutex);
    commit_job *job = queue->alone;
    if (job) {
        DL_DELETE(queue->alone, job);
        job->next = NULL;
    } else {
        queue->alone_threads--;
    }
    pthread_mutex_unlock(&queue->mutex);
    return job;
}

static void run_alone(void *context) {
    outbox_service *service = context;
    for (commit_job *job; (job = take_one(service->commits));) {
        commit_run(service, job);
        answer_all(service, job);
    }
}

static void add_alone(outbox_service *service, commit_job *job) {
    commit_queue *queue = service->commits;
    pthread_mutex_lock(&queue->mutex);
    DL_APPEND(queue->alone, job);
    bool start = queue->alone_threads < service->sidecar->settings->rpc_connections;
    queue->alone_threads += start;
    pthread_mutex_unlock(&queue->mutex);
    if (start)
        ac_grpc_crew_run(&queue->crew, run_alone, service);
}

/* Jobs that must not commit any more go to `*late`. False once the lane is empty. */
static bool take_group(commit_queue *queue, commit_job **group, commit_job **late) {
    size_t bytes = 0;
    size_t events = 0;
    int64_t now_ms = ac_now_ms();
    *group = *late = NULL;
    pthread_mutex_lock(&queue->mutex);
    bool any = queue->together != NULL;
    queue->together_threads -= !any;
    while (queue->together && bytes < GROUP_BYTES && events < GROUP_EVENTS) {
        commit_job *job = queue->together;
        commit_job **list = job->deadline_ms <= now_ms || ac_grpc_is_over(job->call) ? late : group;
        DL_DELETE(queue->together, job);
        DL_APPEND(*list, job);
        bytes += ac_grpc_request_size(job->call);
        events += job->request->n_events;
    }
    pthread_mutex_unlock(&queue->mutex);
    return any;
}

static void run_together(void *context) {
    outbox_service *service = context;
    commit_job *group;
    commit_job *late;
    while (take_group(service->commits, &group, &late)) {
        for (commit_job *job = late; job; job = job->next)
            failure_set(&job->fault, GRPC_STATUS_DEADLINE_EXCEEDED, "the deadline passed");
        answer_all(service, late);
        if (!group || commit_run_together(service, group)) {
            answer_all(service, group);
            continue;
        }
        commit_job *job;
        commit_job *next;
        DL_FOREACH_SAFE (group, job, next)
            add_alone(service, job);
    }
}

static void add_together(outbox_service *service, commit_job *job) {
    commit_queue *queue = service->commits;
    pthread_mutex_lock(&queue->mutex);
    DL_APPEND(queue->together, job);
    bool start = queue->together_threads < GROUP_THREADS;
    queue->together_threads += start;
    pthread_mutex_unlock(&queue->mutex);
    if (start)
        ac_grpc_crew_run(&queue->crew, run_together, service);
}

static bool reserve_room(commit_queue *queue, const config *settings, size_t size) {
    pthread_mutex_lock(&queue->mutex);
    /* Large requests never crowd out small ones. */
    size_t limit = size <= SMALL_BYTES ? LIMIT_PENDING_BYTES + LIMIT_PENDING_BYTES / 4 : LIMIT_PENDING_BYTES;
    bool room =
        queue->job_count < settings->rpc_connections + settings->rpc_queue && queue->bytes + size <= limit;
    if (room) {
        queue->job_count++;
        queue->bytes += size;
    }
    pthread_mutex_unlock(&queue->mutex);
    return room;
}

void commit_serve(ac_grpc_call *call, void *context) {
    outbox_service *service = context;
    const config *settings = service->sidecar->settings;
    const Aftercommit__V1__CommitRequest *request = ac_grpc_request(call);
    size_t size = ac_grpc_request_size(call);
    commit_job *job = ac_alloc(1, sizeof *job);
    job->call = call;
    job->request = request;
    job->deadline_ms = transaction_deadline_ms(call, settings->rpc_timeout_ms);
    visit_begin(&job->trace, call);
    if (request_check_commit(request, &job->fault.error) != AC_OK)
        job->fault.code = GRPC_STATUS_INVALID_ARGUMENT;
    else if (!reserve_room(service->commits, settings, size))
        failure_set(&job->fault, GRPC_STATUS_RESOURCE_EXHAUSTED,
                    "too many commits are waiting; try again later");
    bool only_events = !request->n_statements && !request->n_cancel_ids;
    if (job->fault.code)
        commit_answer(service, job);
    else if (only_events && request->n_events <= SMALL_EVENTS && size <= SMALL_BYTES)
        add_together(service, job);
    else
        add_alone(service, job);
}
