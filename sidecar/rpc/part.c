/* The server of the Outbox service, and of the methods that other parts offer. */
#include <stdlib.h>

#include "base/log.h"
#include "client/trailers.h"
#include "grpc/address.h"
#include "rpc/bounds.h"
#include "rpc/serve.h"
#include "rpc/service.h"

enum { SOCKET_ACCESS_GROUP, SOCKET_ACCESS_ALL };

typedef struct {
    outbox_service service;
    char *socket;
    ac_grpc_server *server;
} rpc;

static ac_grpc_method *offers;
static size_t offer_count;

void rpc_offer(const ac_grpc_method *method) {
    offers = ac_realloc(offers, offer_count + 1, sizeof *offers);
    offers[offer_count++] = *method;
}

static ac_grpc_listeners listeners_of(const config *settings, const char *socket) {
    return (ac_grpc_listeners){.socket = socket,
                               .socket_for_all = settings->socket_access == SOCKET_ACCESS_ALL,
                               .address = settings->listen,
                               .token = settings->token,
                               .cert_file = settings->tls_cert_file,
                               .key_file = settings->tls_key_file,
                               .client_ca_file = settings->tls_client_ca_file};
}

static ac_status check(const config *settings, ac_error *error) {
    ac_grpc_listeners listeners = listeners_of(settings, NULL);
    return ac_grpc_listeners_check(&listeners, error);
}

static void offer_outbox(outbox_service *service) {
    const config *settings = service->sidecar->settings;
    const ac_pair refusal = {AC_TRAILER_OUTCOME, AC_OUTCOME_NOT_COMMITTED};
    /* Commit and Transact keep their own counts, which leave out the calls that only wait until published. */
    rpc_offer(&(ac_grpc_method){
        AC_PATH_COMMIT, AC_GRPC_QUICK, &aftercommit__v1__commit_request__descriptor, commit_serve, service,
        settings->rpc_connections + settings->rpc_queue + LIMIT_WAITERS, .refusal = refusal});
    rpc_offer(&(ac_grpc_method){AC_PATH_TRANSACT, AC_GRPC_STREAM,
                                &aftercommit__v1__transact_request__descriptor, transact_serve, service,
                                settings->rpc_transactions + LIMIT_WAITERS, .refusal = refusal});
    rpc_offer(&(ac_grpc_method){AC_PATH_IMPORT, AC_GRPC_STREAM, &aftercommit__v1__import_request__descriptor,
                                import_serve, service, settings->rpc_imports, .refusal = refusal});
}

static void stop(void *state) {
    rpc *self = state;
    publication_desk_close(self->service.desk);
    ac_grpc_server_stop(self->server, self->service.sidecar->stop_deadline_ms);
    commit_queue_free(self->service.commits);
    publication_desk_free(self->service.desk);
    session_pool_clear(&self->service.sessions);
    free(self->socket);
    free(self);
}

static ac_status start(sidecar *owner, void **state, ac_error *error) {
    const config *settings = owner->settings;
    rpc *self = ac_alloc(1, sizeof *self);
    self->socket = settings->socket ? ac_strdup(settings->socket) : ac_grpc_default_socket();
    self->service.sidecar = owner;
    self->service.sessions = (session_pool){.database = &owner->database, .mutex = PTHREAD_MUTEX_INITIALIZER};
    self->service.commits = commit_queue_new();
    self->service.desk = publication_desk_new(&self->service.sessions);
    offer_outbox(&self->service);
    ac_grpc_listeners listeners = listeners_of(settings, self->socket);
    ac_status status = rpc_serve(owner, &listeners, offers, offer_count, &self->server, error);
    offer_count = 0;
    if (status != AC_OK) {
        stop(self);
        return status;
    }
    ac_log(AC_LOG_INFO, "serving gRPC on %s%s%s", self->socket, settings->listen ? " and " : "",
           settings->listen ? settings->listen : "");
    *state = self;
    return AC_OK;
}

const part rpc_part = {STAGE_RPC, check, start, stop};
