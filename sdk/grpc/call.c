#include "grpc/call.h"

#include <grpc/byte_buffer.h>
#include <grpc/byte_buffer_reader.h>
#include <malloc.h>

#include "grpc/loop.h"

enum { LARGE_BYTES = 2 << 20 };

static ac_grpc_io unpack(ac_grpc_call *call, ProtobufCMessage **message, ac_error *error) {
    grpc_byte_buffer_reader reader;
    if (!call->received || !grpc_byte_buffer_reader_init(&reader, call->received))
        return AC_GRPC_CLOSED;
    grpc_slice slice = grpc_byte_buffer_reader_readall(&reader);
    grpc_byte_buffer_reader_destroy(&reader);
    grpc_byte_buffer_destroy(call->received);
    call->received = NULL;
    ac_bytes packed = {GRPC_SLICE_START_PTR(slice), GRPC_SLICE_LENGTH(slice)};
    ac_status status = AC_OK;
    if (call->on_server)
        status = ac_message_unpack(call->incoming, packed, message, error);
    else if (!(*message = protobuf_c_message_unpack(call->incoming, NULL, packed.size, packed.data)))
        status = ac_fail(error, AC_FATAL, "the answer is not a valid %s", call->incoming->name);
    grpc_slice_unref(slice);
    return status == AC_OK ? AC_GRPC_DONE : AC_GRPC_MALFORMED;
}

/* Unpacking holds a message twice, so large ones take turns. Each arrived in small blocks, which the heap
 * would keep. */
ac_grpc_io ac_grpc_call_unpack(ac_grpc_call *call, ProtobufCMessage **message, ac_error *error) {
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    if (!call->on_server || !call->received || grpc_byte_buffer_length(call->received) < LARGE_BYTES)
        return unpack(call, message, error);
    pthread_mutex_lock(&turn);
    ac_grpc_io io = unpack(call, message, error);
    malloc_trim(0);
    pthread_mutex_unlock(&turn);
    return io;
}

static void read_done(ac_grpc_call *call, bool) {
    pthread_mutex_lock(&call->mutex);
    call->read_state = AC_GRPC_READ_ARRIVED;
    pthread_cond_broadcast(&call->changed);
    pthread_mutex_unlock(&call->mutex);
}

ac_grpc_io ac_grpc_read(ac_grpc_call *call, int64_t deadline_ms, ProtobufCMessage **message,
                        ac_error *error) {
    *message = NULL;
    pthread_mutex_lock(&call->mutex);
    if (call->read_state == AC_GRPC_READ_IDLE) {
        call->read_state = AC_GRPC_READ_STARTED;
        ac_grpc_batch *batch = ac_grpc_batch_new(call, read_done);
        ac_grpc_batch_add(batch, GRPC_OP_RECV_MESSAGE)->data.recv_message.recv_message = &call->received;
        ac_grpc_batch_start(batch);
    }
    while (call->read_state != AC_GRPC_READ_ARRIVED &&
           ac_cond_wait(&call->changed, &call->mutex, deadline_ms))
        continue;
    bool arrived = call->read_state == AC_GRPC_READ_ARRIVED;
    if (arrived && call->received)
        call->read_state = AC_GRPC_READ_IDLE;
    pthread_mutex_unlock(&call->mutex);
    return arrived ? ac_grpc_call_unpack(call, message, error) : AC_GRPC_TIMEOUT;
}

/* A server's headers go out with whatever it sends first. */
static void add_headers_once(ac_grpc_call *call, ac_grpc_batch *batch) {
    if (!call->headers_sent)
        ac_grpc_batch_add(batch, GRPC_OP_SEND_INITIAL_METADATA);
    call->headers_sent = true;
}

static void write_done(ac_grpc_call *call, bool ok) {
    pthread_mutex_lock(&call->mutex);
    call->writing = false;
    call->write_failed |= !ok;
    ac_grpc_batch *last = call->last;
    pthread_cond_broadcast(&call->changed);
    pthread_mutex_unlock(&call->mutex);
    if (last)
        ac_grpc_batch_start(last);
}

ac_grpc_io ac_grpc_write(ac_grpc_call *call, const ProtobufCMessage *message, int64_t deadline_ms) {
    pthread_mutex_lock(&call->mutex);
    while (call->writing && !call->over && ac_cond_wait(&call->changed, &call->mutex, deadline_ms))
        continue;
    ac_grpc_io io = call->writing ? AC_GRPC_TIMEOUT : AC_GRPC_DONE;
    if (call->over || call->write_failed)
        io = AC_GRPC_CLOSED;
    if (io == AC_GRPC_DONE) {
        call->writing = true;
        ac_grpc_batch *batch = ac_grpc_batch_new(call, write_done);
        add_headers_once(call, batch);
        ac_grpc_batch_add_message(batch, message);
        ac_grpc_batch_start(batch);
    }
    pthread_mutex_unlock(&call->mutex);
    return io;
}

void ac_grpc_call_send_last(ac_grpc_call *call, ac_grpc_batch *batch) {
    pthread_mutex_lock(&call->mutex);
    add_headers_once(call, batch);
    bool later = call->writing;
    if (later)
        call->last = batch;
    pthread_mutex_unlock(&call->mutex);
    if (!later)
        ac_grpc_batch_start(batch);
}

void ac_grpc_call_ended(ac_grpc_call *call, bool) {
    pthread_mutex_lock(&call->mutex);
    call->over = true;
    pthread_cond_broadcast(&call->changed);
    pthread_mutex_unlock(&call->mutex);
}

void ac_grpc_cancel(ac_grpc_call *call, grpc_status_code code, const char *message) {
    grpc_call_cancel_with_status(call->core, code, message, NULL);
}

bool ac_grpc_is_over(ac_grpc_call *call) {
    pthread_mutex_lock(&call->mutex);
    bool over = call->over;
    pthread_mutex_unlock(&call->mutex);
    return over;
}

ac_bytes ac_grpc_metadata(const ac_grpc_call *call, const char *name) {
    const grpc_metadata_array *all = call->on_server ? &call->headers : &call->trailers;
    for (size_t i = 0; i < all->count; i++) {
        const grpc_metadata *entry = &all->metadata[i];
        if (grpc_slice_str_cmp(entry->key, name) == 0)
            return (ac_bytes){GRPC_SLICE_START_PTR(entry->value), GRPC_SLICE_LENGTH(entry->value)};
    }
    return (ac_bytes){0};
}
