#include "grpc/loop.h"

#include <grpc/byte_buffer.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/percent.h"
#include "base/text.h"

static void complete(ac_grpc_batch *batch, bool ok) {
    if (batch->handed_over && batch->done)
        batch->done(batch->call, ok);
    grpc_byte_buffer_destroy(batch->message);
    for (size_t i = 0; i < batch->metadata_count; i++) {
        grpc_slice_unref(batch->metadata[i].key);
        grpc_slice_unref(batch->metadata[i].value);
    }
    free(batch->metadata);
    grpc_slice_unref(batch->details);
    ac_grpc_call_release(batch->call);
    free(batch);
}

static void *run(void *argument) {
    ac_grpc_loop *loop = argument;
    for (;;) {
        int64_t wake_ms = loop->tend ? loop->tend(loop) : INT64_MAX;
        gpr_timespec until = wake_ms < INT64_MAX ? gpr_time_from_millis(ac_left_ms(wake_ms), GPR_TIMESPAN)
                                                 : gpr_inf_future(GPR_CLOCK_MONOTONIC);
        grpc_event event =
            grpc_completion_queue_next(loop->queue, gpr_convert_clock_type(until, GPR_CLOCK_MONOTONIC), NULL);
        if (event.type == GRPC_QUEUE_SHUTDOWN)
            return NULL;
        if (event.type == GRPC_OP_COMPLETE)
            complete(event.tag, event.success);
    }
}

void ac_grpc_loop_start(ac_grpc_loop *loop) {
    grpc_init();
    *loop = (ac_grpc_loop){.tend = loop->tend,
                           .queue = grpc_completion_queue_create_for_next(NULL),
                           .mutex = PTHREAD_MUTEX_INITIALIZER,
                           .call_freed = PTHREAD_COND_INITIALIZER};
    loop->thread = ac_thread_start("ac-grpc", run, loop);
}

void ac_grpc_loop_drain(ac_grpc_loop *loop, size_t left, int64_t deadline_ms) {
    pthread_mutex_lock(&loop->mutex);
    while (loop->call_count > left && ac_cond_wait(&loop->call_freed, &loop->mutex, deadline_ms))
        continue;
    pthread_mutex_unlock(&loop->mutex);
}

void ac_grpc_loop_stop(ac_grpc_loop *loop) {
    grpc_completion_queue_shutdown(loop->queue);
    pthread_join(loop->thread, NULL);
    grpc_completion_queue_destroy(loop->queue);
    grpc_shutdown();
}

void *ac_grpc_call_new(ac_grpc_loop *loop, size_t size) {
    ac_grpc_call *call = ac_alloc(1, size);
    *call = (ac_grpc_call){.loop = loop,
                           .references = 1,
                           .mutex = PTHREAD_MUTEX_INITIALIZER,
                           .changed = PTHREAD_COND_INITIALIZER};
    pthread_mutex_lock(&loop->mutex);
    loop->call_count++;
    pthread_mutex_unlock(&loop->mutex);
    return call;
}

void ac_grpc_call_release(ac_grpc_call *call) {
    if (--call->references)
        return;
    ac_grpc_loop *loop = call->loop;
    grpc_byte_buffer_destroy(call->received);
    grpc_metadata_array_destroy(&call->headers);
    grpc_metadata_array_destroy(&call->trailers);
    grpc_slice_unref(call->details);
    if (call->core)
        grpc_call_unref(call->core);
    free(call);
    pthread_mutex_lock(&loop->mutex);
    loop->call_count--;
    pthread_cond_broadcast(&loop->call_freed);
    pthread_mutex_unlock(&loop->mutex);
}

ac_grpc_batch *ac_grpc_batch_new(ac_grpc_call *call, void (*done)(ac_grpc_call *call, bool ok)) {
    ac_grpc_batch *batch = ac_alloc(1, sizeof *batch);
    batch->call = call;
    batch->done = done;
    call->references++;
    return batch;
}

grpc_op *ac_grpc_batch_add(ac_grpc_batch *batch, grpc_op_type type) {
    grpc_op *op = &batch->ops[batch->op_count++];
    op->op = type;
    return op;
}

void ac_grpc_batch_add_message(ac_grpc_batch *batch, const ProtobufCMessage *message) {
    grpc_slice slice = grpc_slice_malloc(protobuf_c_message_get_packed_size(message));
    protobuf_c_message_pack(message, GRPC_SLICE_START_PTR(slice));
    batch->message = grpc_raw_byte_buffer_create(&slice, 1);
    grpc_slice_unref(slice);
    ac_grpc_batch_add(batch, GRPC_OP_SEND_MESSAGE)->data.send_message.send_message = batch->message;
}

static bool is_printable(const char *text) {
    while (*text >= ' ' && *text <= '~')
        text++;
    return !*text;
}

/* gRPC takes only printable ASCII. A client's headers, such as its token, keep their percent signs. */
static grpc_slice encode_value(const char *value, bool reversible) {
    if (!reversible && is_printable(value))
        return grpc_slice_from_copied_string(value);
    ac_buffer encoded = {0};
    ac_percent_encode(&encoded, ac_text_bytes(value), "");
    grpc_slice slice = grpc_slice_from_copied_buffer(encoded.data, encoded.size);
    ac_buffer_free(&encoded);
    return slice;
}

void ac_grpc_batch_set_metadata(ac_grpc_batch *batch, ac_pairs pairs) {
    for (size_t i = 0; i < pairs.count; i++) {
        if (!pairs.items[i].value)
            continue;
        batch->metadata = ac_realloc(batch->metadata, batch->metadata_count + 1, sizeof *batch->metadata);
        batch->metadata[batch->metadata_count++] =
            (grpc_metadata){.key = grpc_slice_from_copied_string(pairs.items[i].name),
                            .value = encode_value(pairs.items[i].value, batch->call->on_server)};
    }
}

void *ac_grpc_batch_tag(ac_grpc_batch *batch) {
    batch->handed_over = true;
    return batch;
}

void ac_grpc_batch_start(ac_grpc_batch *batch) {
    grpc_call *core = batch->call->core;
    size_t count = batch->op_count;
    if (grpc_call_start_batch(core, batch->ops, count, ac_grpc_batch_tag(batch), NULL) != GRPC_CALL_OK)
        abort(); /* Only a misuse of the interface is refused here; a broken call fails the batch later. */
}
