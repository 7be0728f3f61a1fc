#include "rpc/commit.h"

#include <stdlib.h>
#include <string.h>

#include "rpc/idempotency.h"
#include "rpc/transaction.h"

static Aftercommit__V1__CommitResponse *new_response(void) {
    return ac_message_new(&aftercommit__v1__commit_response__descriptor);
}

static void drop_response(commit_job *job) {
    ac_message_free(job->response);
    job->response = NULL;
}

static void attempt(outbox_service *service, commit_job *job, const digest *asked, pipeline *line) {
    const Aftercommit__V1__CommitRequest *request = job->request;
    const char *key = request->idempotency_key;
    if (!transaction_begin(line, &service->sessions, request->isolation))
        return;
    if (*key)
        idempotency_claim(line, key, asked);
    emitter events = {0};
    job->response = new_response();
    transaction_add(line, &WORK_WITH_CANCELS_OF(request), job->trace.context, &events, job->response);
    emitter_queue(&events, line);
    bool response_is_complete = !request->n_statements && !request->n_cancel_ids;
    if (*key && (response_is_complete || pipeline_settle(line)))
        idempotency_store(line, key, job->response);
    transaction_commit(line);
    transaction_end(line, &service->sessions);
    if (!line->committed)
        drop_response(job);
}

void commit_run(outbox_service *service, commit_job *job) {
    const char *key = job->request->idempotency_key;
    digest asked = {0};
    if (*key)
        asked = digest_work(asked, &WORK_WITH_CANCELS_OF(job->request));
    pipeline line;
    for (int attempts = 0; attempts == 0 || (attempts == 1 && transaction_deserves_retry(&line));
         attempts++) {
        line = (pipeline){.deadline_ms = job->deadline_ms,
                          .is_unwanted = transaction_caller_left,
                          .context = job->call,
                          .use_plans = attempts == 0};
        attempt(service, job, &asked, &line);
    }
    if (line.committed)
        ac_bell_ring(&service->sidecar->committed);
    if (line.key_taken)
        job->response = idempotency_replay(&line, &service->sessions, key, &asked);
    if (!job->response)
        job->fault = line.fault;
}

static bool every_caller_left(void *jobs) {
    for (const commit_job *job = jobs; job; job = job->next)
        if (!ac_grpc_is_over(job->call))
            return false;
    return true;
}

static void add_together(pipeline *line, commit_job *jobs) {
    emitter events = {0};
    idempotency_batch keys = {0};
    for (commit_job *job = jobs; job; job = job->next) {
        work order = WORK_OF(job->request);
        job->response = new_response();
        transaction_add(line, &order, job->trace.context, &events, job->response);
        if (*job->request->idempotency_key) {
            digest asked = digest_work((digest){0}, &order);
            idempotency_add(&keys, job->request->idempotency_key, &asked, job->response);
        }
    }
    idempotency_queue(&keys, line);
    emitter_queue(&events, line);
}

bool commit_run_together(outbox_service *service, commit_job *jobs) {
    pipeline line = {.is_unwanted = every_caller_left, .context = jobs, .use_plans = true};
    for (commit_job *job = jobs; job; job = job->next)
        line.deadline_ms = AC_MAX(line.deadline_ms, job->deadline_ms);
    bool begun =
        transaction_begin(&line, &service->sessions, AFTERCOMMIT__V1__ISOLATION__ISOLATION_READ_COMMITTED);
    if (begun) {
        add_together(&line, jobs);
        transaction_commit(&line);
        transaction_end(&line, &service->sessions);
    }
    if (line.committed) {
        ac_bell_ring(&service->sidecar->committed);
        return true;
    }
    bool shared_fault = !begun || line.fault.code == GRPC_STATUS_UNKNOWN;
    for (commit_job *job = jobs; job; job = job->next) {
        drop_response(job);
        if (shared_fault)
            job->fault = line.fault;
    }
    return shared_fault;
}

static void reply(ac_grpc_call *call, Aftercommit__V1__Publication publication, void *context) {
    commit_job *job = context;
    trace_call_end(&job->trace.span, AC_PATH_COMMIT, job->fault.code);
    if (job->response) {
        job->response->publication = publication;
        ac_grpc_reply(call, &job->response->base);
    } else {
        failure_finish(&job->fault, call);
    }
    ac_message_free(job->response);
    free(job);
}

void commit_answer(outbox_service *service, commit_job *job) {
    const Aftercommit__V1__CommitRequest *request = job->request;
    Aftercommit__V1__CommitResponse *response = job->response;
    if (!response || !request->wait_until_published) {
        reply(job->call, AFTERCOMMIT__V1__PUBLICATION__PUBLICATION_UNSPECIFIED, job);
    } else if (events_are_delayed(request->events, request->n_events)) {
        reply(job->call, AFTERCOMMIT__V1__PUBLICATION__PUBLICATION_PENDING, job);
    } else {
        ac_buffer ids = {0};
        for (size_t i = 0; i < response->n_event_ids; i++)
            ac_buffer_add(&ids, response->event_ids[i], strlen(response->event_ids[i]) + 1);
        publication_await(service->desk,
                          &(publication_wish){job->call, job->deadline_ms, {ids.data, ids.size}, reply, job});
        ac_buffer_free(&ids);
    }
}
