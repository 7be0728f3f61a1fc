#include "grpc/channel.h"

#include <grpc/grpc_security.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "grpc/address.h"
#include "grpc/loop.h"
#include "grpc/tls.h"

enum { TLS_REFRESH_S = 1 };

struct ac_grpc_channel {
    ac_grpc_loop loop;
    grpc_channel *core;
    char *target;
    char *token;
    char *token_file;
};

typedef struct {
    ac_grpc_call call;
    grpc_status_code code;
    void (*done)(ac_grpc_call *call, void *context);
    void *context;
} made_call;

static bool uses_tls(const ac_endpoint *endpoint) {
    return endpoint->tls || endpoint->ca_file || endpoint->cert_file || endpoint->key_file;
}

static grpc_channel_credentials *credentials_of(const ac_endpoint *endpoint) {
    if (!uses_tls(endpoint))
        return grpc_insecure_credentials_create();
    if (!endpoint->ca_file && !endpoint->cert_file)
        return grpc_ssl_credentials_create(NULL, NULL, NULL, NULL);
    grpc_tls_credentials_options *options = grpc_tls_credentials_options_create();
    grpc_tls_certificate_provider *files = grpc_tls_certificate_provider_file_watcher_create(
        endpoint->key_file, endpoint->cert_file, endpoint->ca_file, TLS_REFRESH_S);
    grpc_tls_credentials_options_set_certificate_provider(options, files);
    grpc_tls_certificate_provider_release(files);
    if (endpoint->ca_file)
        grpc_tls_credentials_options_watch_root_certs(options);
    if (endpoint->cert_file)
        grpc_tls_credentials_options_watch_identity_key_cert_pairs(options);
    return grpc_tls_credentials_create(options);
}

static ac_status find_socket(const char *path, char **target, ac_error *error) {
    char *usual = ac_grpc_default_socket();
    path = path && *path ? path : usual;
    ac_status status = ac_grpc_socket_check(path, error);
    if (status == AC_OK)
        *target = ac_grpc_socket_uri(path);
    free(usual);
    return status;
}

static ac_status find_target(const ac_endpoint *endpoint, char **target, ac_error *error) {
    const char *address = endpoint->address;
    if (!address)
        return find_socket(getenv("AFTERCOMMIT_SOCKET"), target, error);
    if (strncmp(address, "unix:", strlen("unix:")) == 0)
        return find_socket(address + strlen(strstr(address, "unix://") ? "unix://" : "unix:"), target, error);
    if (!strchr(address, ':') || address[0] == '/' || address[0] == '.')
        return find_socket(address, target, error);
    if (!ac_grpc_is_host_port(address))
        return ac_fail(error, AC_FATAL, "\"%s\" is neither a socket's path nor host:port", address);
    if (ac_secret_is_set(endpoint->token) && !uses_tls(endpoint) && !ac_grpc_is_loopback(address)) {
        ac_fail(error, AC_FATAL, "will not send a token to %s without TLS", address);
        return ac_hint(error, "turn TLS on for this endpoint");
    }
    *target = ac_format("dns:///%s", address);
    return AC_OK;
}

ac_status ac_grpc_channel_open(const ac_endpoint *endpoint, ac_grpc_channel **opened, ac_error *error) {
    *opened = NULL;
    if (!endpoint->cert_file != !endpoint->key_file)
        return ac_fail(error, AC_FATAL, "a client certificate and its key must be given together");
    if (uses_tls(endpoint))
        AC_TRY(ac_grpc_tls_check(endpoint->cert_file, endpoint->key_file, endpoint->ca_file, error));
    char *target = NULL;
    AC_TRY(find_target(endpoint, &target, error));
    ac_grpc_channel *channel = ac_alloc(1, sizeof *channel);
    channel->token = ac_strdup(endpoint->token.value);
    channel->token_file = ac_strdup(endpoint->token.file);
    ac_grpc_loop_start(&channel->loop);
    grpc_arg options[] = {
        AC_GRPC_OPTION(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100),
        AC_GRPC_OPTION(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000),
        AC_GRPC_OPTION(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, 4 * AC_GRPC_MAX_BYTES),
        AC_GRPC_OPTION(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1),
        AC_GRPC_OPTION(GRPC_ARG_ENABLE_HTTP_PROXY, 0),
        AC_GRPC_OPTION(GRPC_ARG_ENABLE_CHANNELZ, 0),
        AC_GRPC_OPTION(GRPC_ARG_KEEPALIVE_TIME_MS, 60000),
        {.type = GRPC_ARG_STRING, .key = GRPC_ARG_DEFAULT_AUTHORITY, .value.string = "localhost"},
    };
    /* Only a socket lacks a name, and needs the last option. */
    bool on_socket = target && target[0] == 'u';
    grpc_channel_credentials *credentials = credentials_of(endpoint);
    channel->core = grpc_channel_create(target, credentials,
                                        &(grpc_channel_args){AC_COUNT(options) - !on_socket, options});
    grpc_channel_credentials_release(credentials);
    channel->target = target;
    *opened = channel;
    return AC_OK;
}

void ac_grpc_channel_close(ac_grpc_channel *channel) {
    if (!channel)
        return;
    ac_grpc_loop_drain(&channel->loop, 0, INT64_MAX);
    grpc_channel_destroy(channel->core);
    ac_grpc_loop_stop(&channel->loop);
    free(channel->target);
    free(channel->token);
    free(channel->token_file);
    free(channel);
}

const char *ac_grpc_channel_target(const ac_grpc_channel *channel) {
    return channel->target;
}

static void add_headers(ac_grpc_batch *batch, ac_pairs headers, const char *token) {
    ac_grpc_batch_set_metadata(batch, headers);
    if (token) {
        /* The file may be the server's, which lists every accepted token. */
        char *authorization = ac_format("Bearer %.*s", (int)strcspn(token, "\r\n"), token);
        ac_grpc_batch_set_metadata(batch, (ac_pairs){&(ac_pair){"authorization", authorization}, 1});
        free(authorization);
    }
    grpc_op *op = ac_grpc_batch_add(batch, GRPC_OP_SEND_INITIAL_METADATA);
    op->flags = GRPC_INITIAL_METADATA_WAIT_FOR_READY | GRPC_INITIAL_METADATA_WAIT_FOR_READY_EXPLICITLY_SET;
    op->data.send_initial_metadata.metadata = batch->metadata;
    op->data.send_initial_metadata.count = batch->metadata_count;
    batch->call->headers_sent = true;
}

static void add_outcome(ac_grpc_batch *batch, made_call *made) {
    grpc_op *op = ac_grpc_batch_add(batch, GRPC_OP_RECV_INITIAL_METADATA);
    op->data.recv_initial_metadata.recv_initial_metadata = &made->call.headers;
    op = ac_grpc_batch_add(batch, GRPC_OP_RECV_STATUS_ON_CLIENT);
    op->data.recv_status_on_client.trailing_metadata = &made->call.trailers;
    op->data.recv_status_on_client.status = &made->code;
    op->data.recv_status_on_client.status_details = &made->call.details;
}

static void call_ended(ac_grpc_call *call, bool ok) {
    made_call *made = (made_call *)call;
    ac_grpc_call_ended(call, ok);
    if (made->done)
        made->done(call, made->context);
}

static gpr_timespec deadline_of(int64_t deadline_ms) {
    if (deadline_ms == INT64_MAX)
        return gpr_inf_future(GPR_CLOCK_MONOTONIC);
    return gpr_time_from_millis(deadline_ms - ac_now_ms(), GPR_TIMESPAN);
}

ac_status ac_grpc_start(ac_grpc_channel *channel, const ac_grpc_invocation *invocation,
                        const ProtobufCMessage *request, void (*done)(ac_grpc_call *call, void *context),
                        void *context, ac_grpc_call **started, ac_error *error) {
    char *token;
    *started = NULL;
    AC_TRY(ac_secret_read((ac_secret){channel->token, channel->token_file}, &token, error));
    made_call *made = ac_grpc_call_new(&channel->loop, sizeof *made);
    ac_grpc_call *call = *started = &made->call;
    made->done = done;
    made->context = context;
    call->incoming = invocation->response;
    call->core = grpc_channel_create_call(channel->core, NULL, GRPC_PROPAGATE_DEFAULTS, channel->loop.queue,
                                          grpc_slice_from_static_string(invocation->path), NULL,
                                          deadline_of(invocation->deadline_ms), NULL);
    ac_grpc_batch *batch = ac_grpc_batch_new(call, request ? call_ended : NULL);
    add_headers(batch, invocation->headers, token);
    free(token);
    if (request) {
        ac_grpc_batch_add_message(batch, request);
        ac_grpc_batch_add(batch, GRPC_OP_SEND_CLOSE_FROM_CLIENT);
        ac_grpc_batch_add(batch, GRPC_OP_RECV_MESSAGE)->data.recv_message.recv_message = &call->received;
    } else {
        ac_grpc_batch_start(batch);
        batch = ac_grpc_batch_new(call, call_ended);
    }
    add_outcome(batch, made);
    ac_grpc_batch_start(batch);
    return AC_OK;
}

void ac_grpc_close_writes(ac_grpc_call *call) {
    ac_grpc_batch *batch = ac_grpc_batch_new(call, NULL);
    ac_grpc_batch_add(batch, GRPC_OP_SEND_CLOSE_FROM_CLIENT);
    ac_grpc_call_send_last(call, batch);
}

ac_status ac_grpc_status(grpc_status_code code) {
    switch (code) {
    case GRPC_STATUS_OK:
        return AC_OK;
    case GRPC_STATUS_INVALID_ARGUMENT:
    case GRPC_STATUS_NOT_FOUND:
    case GRPC_STATUS_ALREADY_EXISTS:
    case GRPC_STATUS_PERMISSION_DENIED:
    case GRPC_STATUS_FAILED_PRECONDITION:
    case GRPC_STATUS_OUT_OF_RANGE:
        return AC_REJECT;
    case GRPC_STATUS_UNIMPLEMENTED:
    case GRPC_STATUS_UNAUTHENTICATED:
        return AC_FATAL;
    default:
        return AC_RETRY;
    }
}

grpc_status_code ac_grpc_wait(ac_grpc_call *call, ac_error *error) {
    pthread_mutex_lock(&call->mutex);
    while (!call->over)
        pthread_cond_wait(&call->changed, &call->mutex);
    pthread_mutex_unlock(&call->mutex);
    grpc_status_code code = ((made_call *)call)->code;
    if (code != GRPC_STATUS_OK)
        ac_fail(error, ac_grpc_status(code), "%.*s", (int)GRPC_SLICE_LENGTH(call->details),
                (const char *)GRPC_SLICE_START_PTR(call->details));
    return code;
}

grpc_status_code ac_grpc_answer(ac_grpc_call *call, ProtobufCMessage **response, ac_error *error) {
    *response = NULL;
    grpc_status_code code = ac_grpc_wait(call, error);
    if (code != GRPC_STATUS_OK || ac_grpc_call_unpack(call, response, error) == AC_GRPC_DONE)
        return code;
    ac_fail(error, AC_RETRY, "the server's answer is not a valid %s", call->incoming->name);
    return GRPC_STATUS_INTERNAL;
}

void ac_grpc_call_free(ac_grpc_call *call) {
    if (!call)
        return;
    if (!ac_grpc_is_over(call))
        grpc_call_cancel(call->core, NULL);
    ac_grpc_call_release(call);
}

ac_status ac_grpc_invoke(ac_grpc_channel *channel, const ac_grpc_invocation *invocation,
                         const ProtobufCMessage *request, ProtobufCMessage **response, ac_error *error) {
    ac_grpc_call *call;
    *response = NULL;
    AC_TRY(ac_grpc_start(channel, invocation, request, NULL, NULL, &call, error));
    grpc_status_code code = ac_grpc_answer(call, response, error);
    ac_grpc_call_free(call);
    return ac_grpc_status(code);
}
