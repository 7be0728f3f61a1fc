#include "owner/service.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "check/answer.h"
#include "check/ask.h"
#include "check/wire.h"

enum { MAX_CALLS = 256, MAX_WAIT_MS = 30000, LOG_PAUSE_MS = 10000 };

typedef struct {
    owner_service *service;
    ac_grpc_call *call;
    const Aftercommit__V1__CheckRequest *request;
    ac_pair when[AC_CHECK_MAX_WHEN];
    ac_error error;
} inquiry;

static const entity *find_entity(const owner_service *service, const char *name) {
    for (size_t i = 0; i < service->entity_count; i++)
        if (strcmp(service->entities[i].description.name, name) == 0)
            return &service->entities[i];
    return NULL;
}

/* A condition on a hidden column would give its value away, one guess at a time. */
static ac_status read_conditions(inquiry *self, const entity *declared, ac_pairs *when) {
    *when = (ac_pairs){self->when, 0};
    for (size_t i = 0; i < self->request->n_when; i++) {
        const Aftercommit__V1__Condition *condition = self->request->when[i];
        if (!ac_check_plan_has_column(declared->plan, condition->column))
            return ac_fail(&self->error, AC_FATAL, "the entity \"%s\" does not expose the column \"%.63s\"",
                           declared->description.name, condition->column);
        bool repeated = false;
        for (size_t j = 0; j < i; j++)
            repeated |= strcmp(self->request->when[j]->column, condition->column) == 0;
        if (repeated || condition->n_values == 0 || when->count + condition->n_values > AC_CHECK_MAX_WHEN)
            return ac_fail(
                &self->error, AC_FATAL,
                "`when` needs one condition for a column, each with a value, and at most %d values",
                AC_CHECK_MAX_WHEN);
        for (size_t j = 0; j < condition->n_values; j++)
            self->when[when->count++] = (ac_pair){condition->column, condition->values[j]};
    }
    return AC_OK;
}

static bool is_cancelled(void *context) {
    inquiry *self = context;
    return self->service->host->stop_deadline_ms || ac_grpc_is_over(self->call);
}

/* The database's own words can name hosts, roles and hidden columns, so they stay in the owner's log. */
static grpc_status_code explain(inquiry *self) {
    ac_error *error = &self->error;
    if (error->status == AC_REJECT) {
        if (*error->sqlstate)
            ac_fail(error, AC_REJECT, "an id does not fit the type of its column (SQLSTATE %s)",
                    error->sqlstate);
        return GRPC_STATUS_INVALID_ARGUMENT;
    }
    if (ac_now_ms() >= self->service->quiet_until_ms) {
        self->service->quiet_until_ms = ac_now_ms() + LOG_PAUSE_MS;
        ac_log_error(AC_LOG_WARNING, error);
    }
    if (error->status == AC_RETRY) {
        ac_fail(error, AC_RETRY, "the owner's database is unavailable");
        return GRPC_STATUS_UNAVAILABLE;
    }
    ac_fail(error, AC_FATAL, "the entity \"%s\" is set up wrongly; the owner's log says how",
            self->request->entity);
    return GRPC_STATUS_FAILED_PRECONDITION;
}

static grpc_status_code look_up(inquiry *self, const ac_entity *what,
                                Aftercommit__V1__CheckResponse *response) {
    size_t count = self->request->n_lookups;
    ac_lookup *lookups = ac_alloc(count, sizeof *lookups);
    ac_answer *answers = ac_alloc(count, sizeof *answers);
    for (size_t i = 0; i < count; i++)
        lookups[i] = (ac_lookup){self->request->lookups[i]->id, self->request->lookups[i]->commit_token};
    /* A wait that runs out gives its last answer, so it ends before the caller's deadline does. */
    int64_t left_ms = ac_left_ms(ac_grpc_deadline_ms(self->call, 2 * MAX_WAIT_MS));
    int64_t wait_ms = AC_MIN(self->request->wait_ms, MAX_WAIT_MS);
    ac_check_wait wait = {AC_MIN(wait_ms, left_ms * 2 / 3), self->request->wait_for_row, is_cancelled, self};
    ac_status status = ac_check(self->service->checker, what, lookups, count, &wait, answers, &self->error);
    if (status == AC_OK) {
        response->answers = ac_alloc(count, sizeof *response->answers);
        for (size_t i = 0; i < count; i++)
            response->answers[response->n_answers++] = ac_answer_to_wire(&answers[i]);
    }
    ac_answers_clear(answers, count);
    free(answers);
    free(lookups);
    return status == AC_OK ? GRPC_STATUS_OK : explain(self);
}

static grpc_status_code answer(inquiry *self, Aftercommit__V1__CheckResponse *response) {
    const entity *declared = find_entity(self->service, self->request->entity);
    if (!declared) {
        ac_fail(&self->error, AC_FATAL, "the owner declares no entity \"%.63s\"", self->request->entity);
        return GRPC_STATUS_NOT_FOUND;
    }
    ac_entity what = declared->description;
    if (read_conditions(self, declared, &what.when) != AC_OK)
        return GRPC_STATUS_FAILED_PRECONDITION;
    return look_up(self, &what, response);
}

static void handle_check(ac_grpc_call *call, void *context) {
    inquiry self = {.service = context, .call = call, .request = ac_grpc_request(call)};
    Aftercommit__V1__CheckResponse *response = ac_message_new(&aftercommit__v1__check_response__descriptor);
    grpc_status_code code = answer(&self, response);
    if (code == GRPC_STATUS_OK)
        ac_grpc_reply(call, &response->base);
    else
        ac_grpc_finish(call, code, self.error.message, (ac_pairs){0});
    ac_message_free(response);
}

ac_grpc_method owner_check_method(owner_service *service) {
    return (ac_grpc_method){.path = AC_CHECK_METHOD,
                            .kind = AC_GRPC_UNARY,
                            .request = &aftercommit__v1__check_request__descriptor,
                            .handle = handle_check,
                            .context = service,
                            .max_calls = MAX_CALLS};
}
