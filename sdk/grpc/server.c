#include "grpc/server.h"

#include <grpc/byte_buffer.h>
#include <grpc/support/log.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#include "base/clock.h"
#include "base/log.h"
#include "grpc/crew.h"
#include "grpc/gate.h"
#include "grpc/loop.h"
#include "grpc/ports.h"

/* How many calls gRPC can hand over before the server's thread has to ask for more. */
enum { OPEN_REQUESTS = 64 };

typedef struct {
    ac_grpc_method method;
    size_t call_count;
    ac_grpc_gate gate; /* The loop thread's. Each method has its own, so that open ones hold up no other. */
} route;

typedef struct served_call {
    ac_grpc_call call;
    ac_grpc_server *server;
    grpc_call_details details;
    route *route; /* NULL until the call is admitted. */
    int64_t deadline_ms;
    ProtobufCMessage *request;
    size_t request_size;
    int cancelled;
    ac_grpc_ticket ticket;
    struct served_call *prev, *next;
} served_call;

struct ac_grpc_server {
    ac_grpc_loop loop;
    grpc_server *core;
    ac_grpc_ports ports;
    ac_grpc_crew crew;
    route *routes;
    size_t route_count;
    ac_bell shut_down;
    pthread_mutex_t mutex; /* Guards the rest, and each route's count. */
    served_call *admitted;
    bool stopping;
};

static void send_status(ac_grpc_call *call, const ProtobufCMessage *response, grpc_status_code code,
                        const char *message, ac_pairs trailers) {
    served_call *served = (served_call *)call;
    if (served->route) {
        pthread_mutex_lock(&served->server->mutex);
        served->route->call_count--;
        DL_DELETE(served->server->admitted, served);
        pthread_mutex_unlock(&served->server->mutex);
    }
    ac_grpc_batch *batch = ac_grpc_batch_new(call, NULL);
    if (response)
        ac_grpc_batch_add_message(batch, response);
    ac_grpc_batch_set_metadata(batch, trailers);
    batch->details = grpc_slice_from_copied_string(message ? message : "");
    grpc_op *op = ac_grpc_batch_add(batch, GRPC_OP_SEND_STATUS_FROM_SERVER);
    op->data.send_status_from_server.status = code;
    op->data.send_status_from_server.status_details = code == GRPC_STATUS_OK ? NULL : &batch->details;
    op->data.send_status_from_server.trailing_metadata = batch->metadata;
    op->data.send_status_from_server.trailing_metadata_count = batch->metadata_count;
    ac_grpc_call_send_last(call, batch);
    ac_message_free(served->request);
    ac_grpc_call_release(call);
}

void ac_grpc_reply(ac_grpc_call *call, const ProtobufCMessage *response) {
    send_status(call, response, GRPC_STATUS_OK, NULL, (ac_pairs){0});
}

void ac_grpc_finish(ac_grpc_call *call, grpc_status_code code, const char *message, ac_pairs trailers) {
    send_status(call, NULL, code, message, trailers);
}

void *ac_grpc_request(const ac_grpc_call *call) {
    return ((const served_call *)call)->request;
}

size_t ac_grpc_request_size(const ac_grpc_call *call) {
    return ((const served_call *)call)->request_size;
}

const char *ac_grpc_method_path(const ac_grpc_call *call, size_t index) {
    const ac_grpc_server *server = ((const served_call *)call)->server;
    return index < server->route_count ? server->routes[index].method.path : NULL;
}

int64_t ac_grpc_deadline_ms(const ac_grpc_call *call, int64_t limit_ms) {
    int64_t deadline_ms = ((const served_call *)call)->deadline_ms;
    int64_t now_ms = ac_now_ms();
    return limit_ms < deadline_ms - now_ms ? now_ms + limit_ms : deadline_ms;
}

static void refuse(served_call *served, const ac_grpc_method *method, grpc_status_code code,
                   const char *message) {
    ac_grpc_finish(&served->call, code, message, (ac_pairs){&method->refusal, 1});
}

static void handle(void *argument) {
    served_call *served = argument;
    served->route->method.handle(&served->call, served->route->method.context);
}

static void request_arrived(ac_grpc_call *call, bool) {
    served_call *served = (served_call *)call;
    ac_grpc_gate_leave(&served->route->gate, &served->ticket);
    const ac_grpc_method *method = &served->route->method;
    served->request_size = call->received ? grpc_byte_buffer_length(call->received) : 0;
    ac_error error;
    ac_grpc_io io = ac_grpc_call_unpack(call, &served->request, &error);
    if (io != AC_GRPC_DONE)
        refuse(served, method, GRPC_STATUS_INVALID_ARGUMENT,
               io == AC_GRPC_MALFORMED ? error.message : "the call has no request");
    else if (method->kind == AC_GRPC_QUICK)
        handle(served);
    else
        ac_grpc_crew_run(&served->server->crew, handle, served);
}

static int64_t read_requests(ac_grpc_loop *loop) {
    ac_grpc_server *server = (ac_grpc_server *)loop;
    int64_t now_ms = ac_now_ms();
    int64_t wake_ms = INT64_MAX;
    for (route *each = server->routes; each < server->routes + server->route_count; each++) {
        for (ac_grpc_call *call; (call = ac_grpc_gate_next(&each->gate, now_ms, &wake_ms));) {
            ac_grpc_batch *batch = ac_grpc_batch_new(call, request_arrived);
            ac_grpc_batch_add(batch, GRPC_OP_RECV_MESSAGE)->data.recv_message.recv_message = &call->received;
            ac_grpc_batch_start(batch);
        }
    }
    return wake_ms;
}

static grpc_status_code admit(served_call *served, route *wanted) {
    ac_grpc_server *server = served->server;
    grpc_status_code code = GRPC_STATUS_OK;
    pthread_mutex_lock(&server->mutex);
    if (server->stopping) {
        code = GRPC_STATUS_UNAVAILABLE;
    } else if (wanted->call_count >= wanted->method.max_calls) {
        code = GRPC_STATUS_RESOURCE_EXHAUSTED;
    } else {
        wanted->call_count++;
        served->route = wanted;
        DL_APPEND(server->admitted, served);
    }
    pthread_mutex_unlock(&server->mutex);
    return code;
}

/* No message is read until the caller is known and there is room. */
static void dispatch(served_call *served, route *wanted) {
    ac_grpc_call *call = &served->call;
    const ac_grpc_method *method = &wanted->method;
    if (!method->open &&
        !ac_grpc_ports_admit(&served->server->ports, call->core, ac_grpc_metadata(call, "authorization"))) {
        refuse(served, method, GRPC_STATUS_UNAUTHENTICATED,
               "the call has no valid token; send the header `authorization: Bearer TOKEN`");
        return;
    }
    call->incoming = method->request;
    grpc_status_code code = admit(served, wanted);
    if (code != GRPC_STATUS_OK) {
        refuse(served, method, code,
               code == GRPC_STATUS_UNAVAILABLE ? "the sidecar is stopping"
                                               : "too many such calls are in progress; try again later");
    } else if (method->kind == AC_GRPC_STREAM || method->kind == AC_GRPC_ENDLESS) {
        ac_grpc_crew_run(&served->server->crew, handle, served);
    } else {
        ac_grpc_gate_join(&wanted->gate, &served->ticket, call);
    }
}

static int64_t deadline_of(gpr_timespec deadline) {
    if (deadline.tv_sec == INT64_MAX)
        return INT64_MAX;
    return ac_now_ms() + gpr_time_to_millis(gpr_convert_clock_type(deadline, GPR_TIMESPAN));
}

static void ask_for_call(ac_grpc_server *server);

static void call_arrived(ac_grpc_call *call, bool ok) {
    served_call *served = (served_call *)call;
    ac_grpc_server *server = served->server;
    route *wanted = NULL;
    for (size_t i = 0; ok && !wanted && i < server->route_count; i++)
        if (grpc_slice_str_cmp(served->details.method, server->routes[i].method.path) == 0)
            wanted = &server->routes[i];
    served->deadline_ms = ok ? deadline_of(served->details.deadline) : 0;
    grpc_call_details_destroy(&served->details);
    if (!ok) {
        ac_grpc_call_release(call);
        return;
    }
    ask_for_call(server);
    ac_grpc_batch *end = ac_grpc_batch_new(call, ac_grpc_call_ended);
    ac_grpc_batch_add(end, GRPC_OP_RECV_CLOSE_ON_SERVER)->data.recv_close_on_server.cancelled =
        &served->cancelled;
    ac_grpc_batch_start(end);
    if (wanted)
        dispatch(served, wanted);
    else
        ac_grpc_finish(call, GRPC_STATUS_UNIMPLEMENTED, "this listener has no such method", (ac_pairs){0});
}

/* Once the server is shutting down, the request fails and is not renewed. */
static void ask_for_call(ac_grpc_server *server) {
    served_call *served = ac_grpc_call_new(&server->loop, sizeof *served);
    ac_grpc_call *call = &served->call;
    call->on_server = true;
    served->server = server;
    grpc_call_details_init(&served->details);
    grpc_server_request_call(server->core, &call->core, &served->details, &call->headers, server->loop.queue,
                             server->loop.queue, ac_grpc_batch_tag(ac_grpc_batch_new(call, call_arrived)));
}

static void log_for_grpc(gpr_log_func_args *entry) {
    ac_log(AC_LOG_DEBUG, "gRPC: %s", entry->message);
}

ac_status ac_grpc_server_start(const ac_grpc_listeners *listeners, const ac_grpc_method *methods,
                               size_t count, ac_grpc_server **started, ac_error *error) {
    ac_grpc_server *server = ac_alloc(1, sizeof *server);
    *server = (ac_grpc_server){.loop.tend = read_requests,
                               .ports.listeners = *listeners,
                               .crew = AC_GRPC_CREW_INIT,
                               .routes = ac_alloc(count, sizeof(route)),
                               .route_count = count,
                               .shut_down = AC_BELL_INIT,
                               .mutex = PTHREAD_MUTEX_INITIALIZER};
    for (size_t i = 0; i < count; i++)
        server->routes[i].method = methods[i];
    gpr_set_log_function(log_for_grpc);
    ac_grpc_loop_start(&server->loop);
    grpc_arg options[] = {
        AC_GRPC_OPTION(GRPC_ARG_ALLOW_REUSEPORT, 0),
        AC_GRPC_OPTION(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, AC_GRPC_MAX_BYTES),
        AC_GRPC_OPTION(GRPC_ARG_ENABLE_CHANNELZ, 0),
        /* Probing grows the window, and with it what is buffered for streams that are read slowly. */
        AC_GRPC_OPTION(GRPC_ARG_HTTP2_BDP_PROBE, 0),
        AC_GRPC_OPTION(GRPC_ARG_KEEPALIVE_TIME_MS, 60000),
        AC_GRPC_OPTION(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0),
        AC_GRPC_OPTION(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0),
    };
    server->core = grpc_server_create(&(grpc_channel_args){AC_COUNT(options), options}, NULL);
    grpc_server_register_completion_queue(server->core, server->loop.queue, NULL);
    ac_status status = ac_grpc_ports_open(&server->ports, server->core, error);
    grpc_server_start(server->core);
    for (int i = 0; status == AC_OK && i < OPEN_REQUESTS; i++)
        ask_for_call(server);
    if (status != AC_OK)
        ac_grpc_server_stop(server, 0);
    *started = status == AC_OK ? server : NULL;
    return status;
}

static void shutdown_done(ac_grpc_call *call, bool) {
    ac_bell_close(&((served_call *)call)->server->shut_down);
}

void ac_grpc_server_stop(ac_grpc_server *server, int64_t deadline_ms) {
    if (!server)
        return;
    pthread_mutex_lock(&server->mutex);
    server->stopping = true;
    for (served_call *served = server->admitted; served; served = served->next)
        if (served->route->method.kind == AC_GRPC_ENDLESS)
            ac_grpc_cancel(&served->call, GRPC_STATUS_UNAVAILABLE, "the sidecar is stopping");
    pthread_mutex_unlock(&server->mutex);

    /* Calls that arrive meanwhile are told to retry. Once it is shutting down, gRPC would answer them
     * CANCELLED, which nobody retries; so the connections close first. */
    ac_grpc_loop_drain(&server->loop, OPEN_REQUESTS, deadline_ms);
    grpc_server_cancel_all_calls(server->core);
    /* The shutdown also waits for idle clients, which need not answer; so its tag is not among the calls. */
    served_call notice = {.call.references = 1, .server = server};
    grpc_server_shutdown_and_notify(server->core, server->loop.queue,
                                    ac_grpc_batch_tag(ac_grpc_batch_new(&notice.call, shutdown_done)));
    grpc_server_cancel_all_calls(server->core);
    ac_grpc_loop_drain(&server->loop, 0, INT64_MAX);
    while (ac_bell_wait(&server->shut_down, 1000))
        grpc_server_cancel_all_calls(server->core);
    ac_grpc_crew_dismiss(&server->crew);
    grpc_server_destroy(server->core);
    ac_grpc_loop_stop(&server->loop);
    ac_grpc_ports_free(&server->ports);
    free(server->routes);
    free(server);
}
