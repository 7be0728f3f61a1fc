#include <stdlib.h>

#include "base/clock.h"
#include "client/client.h"
#include "client/encode.h"
#include "client/paths.h"
#include "client/result.h"
#include "client/trailers.h"
#include "kafka/cloudevent.h"

enum { USUAL_TIMEOUT_MS = 60000, MESSAGE_ITEMS = 256, MESSAGE_BYTES = 128 << 10, WRITE_SLICE_MS = 100 };

struct ac_import {
    ac_grpc_call *call;
    int64_t timeout_ms;
    uint64_t committed;
    bool finished;
};

static ac_grpc_io read_progress(ac_import *self, int64_t deadline_ms, ac_error *error) {
    ProtobufCMessage *message;
    ac_grpc_io io = ac_grpc_read(self->call, deadline_ms, &message, error);
    if (message)
        self->committed = ((Aftercommit__V1__ImportResponse *)message)->committed;
    ac_message_free(message);
    return io;
}

/* Reads what is left of the stream, and says how it ended. */
static ac_status conclude(ac_import *self, ac_error *error) {
    ac_grpc_io io;
    while ((io = read_progress(self, ac_now_ms() + self->timeout_ms, error)) == AC_GRPC_DONE)
        continue;
    if (io != AC_GRPC_CLOSED)
        ac_grpc_cancel(self->call, GRPC_STATUS_DEADLINE_EXCEEDED, "the sidecar did not answer in time");
    grpc_status_code code = ac_grpc_wait(self->call, error);
    if (code == GRPC_STATUS_OK)
        return AC_OK;
    int64_t item = ac_trailer_number(self->call, AC_TRAILER_ITEM);
    self->committed = item < 0 ? self->committed : (uint64_t)item;
    return ac_result_fail(&AC_RESULT_INIT, self->call, code, false, true, error);
}

static ac_status go_on_if_done(ac_import *self, ac_grpc_io io, ac_error *error) {
    if (io == AC_GRPC_DONE)
        return AC_OK;
    if (io != AC_GRPC_CLOSED)
        ac_grpc_cancel(self->call, GRPC_STATUS_DEADLINE_EXCEEDED, "the sidecar did not answer in time");
    return conclude(self, error) == AC_OK ? ac_fail(error, AC_RETRY, "the import ended early")
                                          : error->status;
}

static ac_status send_request(ac_import *self, const Aftercommit__V1__ImportRequest *request,
                              ac_error *error) {
    int64_t deadline_ms = ac_now_ms() + self->timeout_ms;
    ac_grpc_io io;
    do {
        while ((io = read_progress(self, 0, error)) == AC_GRPC_DONE)
            deadline_ms = ac_now_ms() + self->timeout_ms;
        if (io == AC_GRPC_TIMEOUT)
            io = ac_grpc_write(self->call, &request->base, ac_now_ms() + WRITE_SLICE_MS);
    } while (io == AC_GRPC_TIMEOUT && ac_left_ms(deadline_ms));
    return go_on_if_done(self, io, error);
}

static ac_status open_at(ac_client *client, const ac_import_options *options, uint64_t first_item,
                         ac_import **import, ac_error *error) {
    const ac_grpc_invocation invocation = {AC_PATH_IMPORT,
                                           &aftercommit__v1__import_response__descriptor,
                                           INT64_MAX,
                                           {&(ac_pair){AC_HEADER_TRACEPARENT, options->traceparent}, 1}};
    ac_import *self = *import = ac_alloc(1, sizeof *self);
    self->timeout_ms = options->timeout_ms > 0 ? AC_MIN(options->timeout_ms, INT32_MAX) : USUAL_TIMEOUT_MS;
    AC_TRY(ac_grpc_start(client->channel, &invocation, NULL, NULL, NULL, &self->call, error));
    Aftercommit__V1__ImportRequest request = AFTERCOMMIT__V1__IMPORT_REQUEST__INIT;
    request.import_key = ac_encode_text(options->key);
    request.first_item = first_item;
    request.batch_size = options->batch_size;
    AC_TRY(send_request(self, &request, error));
    return go_on_if_done(self, read_progress(self, ac_now_ms() + self->timeout_ms, error), error);
}

ac_status ac_import_open(ac_client *client, const ac_import_options *options, ac_import **import,
                         ac_error *error) {
    uint64_t first_item = 0;
    ac_status status = open_at(client, options, first_item, import, error);
    /* A stream says where it starts before it hears the progress, so going on from there takes another. */
    while (status == AC_OK && options->from_committed && (*import)->committed != first_item) {
        first_item = (*import)->committed;
        status = ac_import_finish(*import, error);
        ac_import_free(*import);
        *import = NULL;
        if (status == AC_OK)
            status = open_at(client, options, first_item, import, error);
    }
    if (status != AC_OK) {
        ac_import_free(*import);
        *import = NULL;
    }
    return status;
}

static ac_status encode_item(const ac_work *work, ac_scratch **scratch, Aftercommit__V1__ImportItem **item,
                             ac_error *error) {
    ac_encoded_work encoded;
    if (work->cancel_count)
        return ac_fail(error, AC_REJECT, "an item cannot cancel events");
    AC_TRY(ac_encode_work(work, scratch, &encoded, error));
    *item = ac_scratch_alloc(scratch, 1, sizeof **item);
    aftercommit__v1__import_item__init(*item);
    (*item)->statements = encoded.statements;
    (*item)->n_statements = encoded.n_statements;
    (*item)->events = encoded.events;
    (*item)->n_events = encoded.n_events;
    return AC_OK;
}

/* Sends as many of the items as suit one message. A malformed one ends the import after those before it. */
static ac_status send_some(ac_import *self, const ac_work *items, size_t count, size_t *sent,
                           ac_error *error) {
    Aftercommit__V1__ImportItem *encoded[MESSAGE_ITEMS] = {0};
    Aftercommit__V1__ImportRequest request = AFTERCOMMIT__V1__IMPORT_REQUEST__INIT;
    request.items = encoded;
    ac_scratch *scratch = NULL;
    ac_error refusal;
    bool refused = false;
    for (size_t bytes = 0; request.n_items < AC_MIN(count, MESSAGE_ITEMS); request.n_items++) {
        refused =
            encode_item(&items[request.n_items], &scratch, &encoded[request.n_items], &refusal) != AC_OK;
        if (refused)
            break;
        bytes += protobuf_c_message_get_packed_size(&encoded[request.n_items]->base);
        if (bytes > MESSAGE_BYTES && request.n_items)
            break;
    }
    *sent += request.n_items;
    ac_status status = send_request(self, &request, error);
    ac_scratch_free(scratch);
    if (status != AC_OK || !refused)
        return status;
    AC_TRY(ac_import_finish(self, error));
    *error = refusal;
    return ac_wrap(error, "items[%zu]", *sent);
}

ac_status ac_import_add(ac_import *import, const ac_work *items, size_t count, ac_error *error) {
    if (import->finished)
        return ac_fail(error, AC_REJECT, "the import has been finished");
    for (size_t sent = 0; sent < count;)
        AC_TRY(send_some(import, items + sent, count - sent, &sent, error));
    return AC_OK;
}

ac_status ac_import_finish(ac_import *import, ac_error *error) {
    if (!import->finished)
        ac_grpc_close_writes(import->call);
    import->finished = true;
    return conclude(import, error);
}

uint64_t ac_import_committed(const ac_import *import) {
    return import->committed;
}

void ac_import_free(ac_import *import) {
    if (import)
        ac_grpc_call_free(import->call);
    free(import);
}
