/* Asking the owner's sidecar. */
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "check/source.h"
#include "check/wire.h"
#include "grpc/channel.h"

static Aftercommit__V1__Condition *condition_for(Aftercommit__V1__CheckRequest *request, const char *column,
                                                 size_t max_values) {
    for (size_t i = 0; i < request->n_when; i++)
        if (strcmp(request->when[i]->column, column) == 0)
            return request->when[i];
    Aftercommit__V1__Condition *condition = ac_message_new(&aftercommit__v1__condition__descriptor);
    condition->column = ac_strdup(column);
    condition->values = ac_alloc(max_values, sizeof *condition->values);
    request->when[request->n_when++] = condition;
    return condition;
}

static Aftercommit__V1__CheckRequest *request_for(const ac_question *question) {
    Aftercommit__V1__CheckRequest *request = ac_message_new(&aftercommit__v1__check_request__descriptor);
    request->entity = ac_strdup(question->entity->name);
    request->n_lookups = question->count;
    request->lookups = ac_alloc(question->count, sizeof *request->lookups);
    for (size_t i = 0; i < question->count; i++) {
        request->lookups[i] = ac_message_new(&aftercommit__v1__lookup__descriptor);
        request->lookups[i]->id = ac_strdup(question->lookups[i].id);
        request->lookups[i]->commit_token = ac_strdup(question->lookups[i].token);
    }
    ac_pairs when = question->entity->when;
    request->when = ac_alloc(when.count, sizeof *request->when);
    for (size_t i = 0; i < when.count; i++) {
        Aftercommit__V1__Condition *condition = condition_for(request, when.items[i].name, when.count);
        condition->values[condition->n_values++] = ac_strdup(when.items[i].value);
    }
    return request;
}

/* Only INVALID_ARGUMENT is an id's fault; a wrong entity or credential must not kill the event. */
static ac_status blame_for(grpc_status_code code) {
    if (code == GRPC_STATUS_INVALID_ARGUMENT)
        return AC_REJECT;
    return ac_grpc_status(code) == AC_RETRY ? AC_RETRY : AC_FATAL;
}

static ac_status invoke(ac_grpc_channel *channel, const ac_question *question, ProtobufCMessage **response,
                        ac_error *error) {
    ac_grpc_invocation invocation = {.path = AC_CHECK_METHOD,
                                     .response = &aftercommit__v1__check_response__descriptor,
                                     .deadline_ms = ac_now_ms() + question->timeout_ms};
    Aftercommit__V1__CheckRequest *request = request_for(question);
    ac_grpc_call *call;
    ac_status status = ac_grpc_start(channel, &invocation, &request->base, NULL, NULL, &call, error);
    ac_message_free(request);
    if (status != AC_OK)
        return status;
    grpc_status_code code = ac_grpc_answer(call, response, error);
    ac_grpc_call_free(call);
    if (code != GRPC_STATUS_OK) {
        error->status = blame_for(code);
        return ac_wrap(error, "asking the owner's sidecar");
    }
    if (((Aftercommit__V1__CheckResponse *)*response)->n_answers != question->count)
        return ac_fail(error, AC_FATAL, "the owner's sidecar did not answer every lookup");
    return AC_OK;
}

ac_status ac_check_ask_owner(void *source, const ac_question *question, ac_answer *answers, ac_error *error) {
    if (!question->entity->name)
        return ac_fail(error, AC_FATAL, "a check through the owner's sidecar needs the entity's name");
    ProtobufCMessage *response = NULL;
    ac_status status = invoke(source, question, &response, error);
    for (size_t i = 0; status == AC_OK && i < question->count; i++)
        answers[i] = ac_answer_from_wire(((Aftercommit__V1__CheckResponse *)response)->answers[i]);
    ac_message_free(response);
    return status;
}
