/* What servers and channels share: a completion queue with its thread, and the state of the calls on it. */
#pragma once

#include <grpc/grpc.h>

#include "base/thread.h"
#include "grpc/call.h"

typedef struct ac_grpc_loop {
    /* Optional. It runs on the loop's thread after each event, and returns the latest time to run again. */
    int64_t (*tend)(struct ac_grpc_loop *loop);
    grpc_completion_queue *queue;
    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t call_freed;
    size_t call_count;
} ac_grpc_loop;

/* Operations that complete together. */
typedef struct ac_grpc_batch {
    ac_grpc_call *call;
    void (*done)(ac_grpc_call *call, bool ok); /* Runs on the loop's thread. May be NULL. */
    grpc_op ops[6];
    size_t op_count;
    grpc_byte_buffer *message;
    grpc_metadata *metadata;
    size_t metadata_count;
    grpc_slice details;
    _Atomic bool handed_over; /* Orders the threads for ThreadSanitizer, which cannot see into the queue. */
} ac_grpc_batch;

struct ac_grpc_call {
    ac_grpc_loop *loop;
    grpc_call *core;
    const ProtobufCMessageDescriptor *incoming;
    bool on_server;
    grpc_metadata_array headers;
    grpc_metadata_array trailers;
    grpc_slice details;
    grpc_byte_buffer *received;
    _Atomic int references; /* The owner's, and one per batch. */

    pthread_mutex_t mutex; /* Guards the rest. */
    pthread_cond_t changed;
    enum { AC_GRPC_READ_IDLE, AC_GRPC_READ_STARTED, AC_GRPC_READ_ARRIVED } read_state;
    bool headers_sent;
    bool writing;
    bool write_failed;
    bool over;
    ac_grpc_batch *last; /* Starts when the write in progress is done. */
};

/* `loop` is zeroed but for `tend`. */
void ac_grpc_loop_start(ac_grpc_loop *loop);
/* Waits until the loop has at most `left` calls, or the deadline. */
void ac_grpc_loop_drain(ac_grpc_loop *loop, size_t left, int64_t deadline_ms);
void ac_grpc_loop_stop(ac_grpc_loop *loop);

/* `size` is that of a struct which begins with an ac_grpc_call. The caller has the one reference. */
void *ac_grpc_call_new(ac_grpc_loop *loop, size_t size);
void ac_grpc_call_release(ac_grpc_call *call);
/* A batch's `done` that marks the call as over. */
void ac_grpc_call_ended(ac_grpc_call *call, bool ok);
/* Unpacks and drops `call->received`. */
AC_MUST_USE ac_grpc_io ac_grpc_call_unpack(ac_grpc_call *call, ProtobufCMessage **message, ac_error *error);
/* Starts a batch that ends this side's sending, after the write in progress. */
void ac_grpc_call_send_last(ac_grpc_call *call, ac_grpc_batch *batch);

/* A batch is freed when it completes. */
ac_grpc_batch *ac_grpc_batch_new(ac_grpc_call *call, void (*done)(ac_grpc_call *call, bool ok));
grpc_op *ac_grpc_batch_add(ac_grpc_batch *batch, grpc_op_type type);
void ac_grpc_batch_add_message(ac_grpc_batch *batch, const ProtobufCMessage *message);
/* Fills `batch->metadata`, leaving out pairs with a NULL value. */
void ac_grpc_batch_set_metadata(ac_grpc_batch *batch, ac_pairs pairs);
/* For functions of gRPC that take a tag. The batch must not be touched afterwards. */
void *ac_grpc_batch_tag(ac_grpc_batch *batch);
void ac_grpc_batch_start(ac_grpc_batch *batch);

#define AC_GRPC_OPTION(name, number) {.type = GRPC_ARG_INTEGER, .key = (name), .value.integer = (number)}
