/* Owner.Check, with a server, a pool and a credential that open nothing else. */
#include <stdlib.h>

#include "base/file.h"
#include "owner/credential.h"
#include "owner/service.h"
#include "rpc/serve.h"

typedef struct {
    owner_service service;
    ac_grpc_server *server;
} owner;

static ac_grpc_listeners listeners_of(const config *settings) {
    return (ac_grpc_listeners){.socket = settings->owner_socket,
                               .address = settings->owner_listen,
                               .token = settings->owner_token,
                               .cert_file = settings->owner_cert_file,
                               .key_file = settings->owner_key_file,
                               .client_ca_file = settings->owner_client_ca_file,
                               .prefix = "owner."};
}

static ac_status check(const config *settings, ac_error *error) {
    bool listens = settings->owner_listen || settings->owner_socket;
    if (settings->entities.count && !listens) {
        ac_fail(error, AC_FATAL, "entities are declared, but Owner.Check listens nowhere");
        return ac_hint(error, "set owner.listen or owner.socket");
    }
    if (listens && !settings->entities.count) {
        ac_fail(error, AC_FATAL, "Owner.Check has a listener, but nothing to answer about");
        return ac_hint(error, "declare `entities` in the config file");
    }
    AC_TRY(credential_check_apart(settings, error));
    ac_grpc_listeners listeners = listeners_of(settings);
    return listens ? ac_grpc_listeners_check(&listeners, error) : AC_OK;
}

static void stop(void *state) {
    owner *self = state;
    if (!self)
        return;
    ac_grpc_server_stop(self->server, self->service.host->stop_deadline_ms);
    ac_checker_free(self->service.checker);
    for (size_t i = 0; i < self->service.entity_count; i++)
        entity_clear(&self->service.entities[i]);
    free(self->service.entities);
    free(self);
}

static ac_status open_service(owner_service *service, ac_error *error) {
    const config *settings = service->host->settings;
    const entity_settings *declared = settings->entities.items;
    service->entities = ac_alloc(settings->entities.count, sizeof *service->entities);
    for (size_t i = 0; i < settings->entities.count; i++)
        if (entity_prepare(&declared[i], &service->entities[service->entity_count++], error) != AC_OK)
            return ac_wrap(error, "entities.%s", declared[i].name);
    ac_checker_options options = {
        .primary = {settings->owner_database_url, settings->owner_database_password},
        .replica = {settings->owner_replica_url, settings->owner_database_password},
        .connections = (size_t)settings->owner_connections};
    if (!ac_secret_is_set(options.primary.url))
        options.primary = service->host->database;
    return ac_checker_new(&options, &service->checker, error);
}

static ac_status start(sidecar *host, void **state, ac_error *error) {
    *state = NULL;
    if (!host->settings->entities.count)
        return AC_OK;
    owner *self = ac_alloc(1, sizeof *self);
    self->service.host = host;
    ac_grpc_listeners listeners = listeners_of(host->settings);
    ac_grpc_method method = owner_check_method(&self->service);
    ac_status status = open_service(&self->service, error);
    if (status == AC_OK)
        status = rpc_serve(host, &listeners, &method, 1, &self->server, error);
    if (status == AC_OK)
        *state = self;
    else
        stop(self);
    return status;
}

const part owner_part = {STAGE_INBOX, check, start, stop};
