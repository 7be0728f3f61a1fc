/* Running Commit calls. */
#pragma once

#include "aftercommit/v1/outbox.pb-c.h"
#include "rpc/failure.h"
#include "rpc/service.h"
#include "rpc/visit.h"

typedef struct commit_job {
    ac_grpc_call *call;
    const Aftercommit__V1__CommitRequest *request;
    int64_t deadline_ms;
    visit trace;
    /* Once it has run: the response, or else why there is none. */
    Aftercommit__V1__CommitResponse *response;
    failure fault;
    struct commit_job *prev, *next;
} commit_job;

/* In a transaction of its own. */
void commit_run(outbox_service *service, commit_job *job);
/* A list of jobs that have only events, in one transaction. False if that failed and each must run alone, to
 * find out which is at fault. */
bool commit_run_together(outbox_service *service, commit_job *jobs);
/* Answers a job that has run, if need be later, and frees it. */
void commit_answer(outbox_service *service, commit_job *job);
