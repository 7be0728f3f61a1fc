#include "grpc/ports.h"

#include <errno.h>
#include <fcntl.h>
#include <grpc/grpc_security.h>
#include <grpc/support/alloc.h>
#include <libgen.h>
#include <openssl/crypto.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "grpc/address.h"
#include "grpc/tls.h"

enum { TOKEN_REFRESH_MS = 250, LOCK_ATTEMPTS = 100, LOCK_PAUSE_US = 10000 };
enum { PEM_CERT, PEM_KEY, PEM_CA, PEM_COUNT };

static bool add_port(grpc_server *server, const char *address, grpc_server_credentials *credentials) {
    int port = grpc_server_add_http2_port(server, address, credentials);
    grpc_server_credentials_release(credentials);
    return port != 0;
}

/* gRPC would silently replace a socket that is in use. */
static ac_status check_vacant(const char *path, ac_error *error) {
    struct stat found;
    if (lstat(path, &found) != 0)
        return AC_OK;
    if (!S_ISSOCK(found.st_mode))
        return ac_fail(error, AC_FATAL, "it exists and is not a socket");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    (void)snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return ac_fail(error, AC_FATAL, "%s", strerror(errno));
    bool stale = connect(probe, (struct sockaddr *)&address, sizeof address) != 0 && errno == ECONNREFUSED;
    close(probe);
    if (stale)
        return AC_OK;
    ac_fail(error, AC_FATAL, "another process is using it");
    return ac_hint(error, "stop the other sidecar, or give each its own socket");
}

static ac_status bind_socket(grpc_server *server, const char *path, mode_t mode, ac_error *error) {
    AC_TRY(check_vacant(path, error));
    char *uri = ac_grpc_socket_uri(path);
    mode_t mask = umask(S_IRWXO);
    bool bound = add_port(server, uri, grpc_insecure_server_credentials_create());
    umask(mask);
    free(uri);
    if (!bound)
        return ac_fail(error, AC_FATAL, "its folder is not writable");
    return chmod(path, mode) == 0 ? AC_OK : ac_fail(error, AC_FATAL, "%s", strerror(errno));
}

static ac_status open_socket(grpc_server *server, const char *path, mode_t mode, ac_error *error) {
    AC_TRY(ac_grpc_socket_check(path, error));
    char *copy = ac_strdup(path);
    int folder = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    ac_status status = folder < 0 ? ac_fail(error, AC_FATAL, "its folder: %s", strerror(errno)) : AC_OK;
    free(copy);
    if (status == AC_OK) {
        /* Two sidecars that start together take turns. Someone else's lock on the folder only delays them. */
        for (int i = 0; i < LOCK_ATTEMPTS && flock(folder, LOCK_EX | LOCK_NB) != 0; i++)
            usleep(LOCK_PAUSE_US);
        status = bind_socket(server, path, mode, error);
        close(folder);
    }
    return status == AC_OK ? AC_OK : ac_wrap(error, "could not listen on \"%s\"", path);
}

/* Whether any TLS file differs from when it was last read. An unreadable one counts as empty. */
static bool reread_pems(ac_grpc_ports *ports) {
    const ac_grpc_listeners *listeners = &ports->listeners;
    const char *paths[PEM_COUNT] = {listeners->cert_file, listeners->key_file, listeners->client_ca_file};
    bool changed = false;
    for (size_t i = 0; i < PEM_COUNT && paths[i]; i++) {
        ac_buffer pem = {0};
        ac_error ignored;
        if (ac_file_read(paths[i], &pem, &ignored) != AC_OK)
            ac_buffer_free(&pem);
        ac_buffer *old = &ports->pems[i];
        changed |= !ac_bytes_equal((ac_bytes){pem.data, pem.size}, (ac_bytes){old->data, old->size});
        ac_buffer_free(old);
        *old = pem;
    }
    return changed;
}

/* gRPC asks before each handshake, one at a time. */
static grpc_ssl_certificate_config_reload_status fetch_tls(void *context,
                                                           grpc_ssl_server_certificate_config **config) {
    ac_grpc_ports *ports = context;
    const ac_grpc_listeners *listeners = &ports->listeners;
    if (!reread_pems(ports))
        return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
    ac_error error;
    if (ac_grpc_tls_check(listeners->cert_file, listeners->key_file, listeners->client_ca_file, &error) !=
        AC_OK) {
        ac_wrap(&error, "keeping the old TLS files");
        ac_log_error(AC_LOG_WARNING, &error);
        return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
    }
    grpc_ssl_pem_key_cert_pair pair = {ports->pems[PEM_KEY].data, ports->pems[PEM_CERT].data};
    if (!pair.private_key || !pair.cert_chain || (listeners->client_ca_file && !ports->pems[PEM_CA].data))
        return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
    /* gRPC insists on authorities even when it asks for no client certificate, and then does not use them. */
    const char *authorities = listeners->client_ca_file ? ports->pems[PEM_CA].data : pair.cert_chain;
    *config = grpc_ssl_server_certificate_config_create(authorities, &pair, 1);
    return GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW;
}

static grpc_server_credentials *tcp_credentials(ac_grpc_ports *ports) {
    if (!ports->listeners.cert_file)
        return grpc_insecure_server_credentials_create();
    grpc_ssl_client_certificate_request_type clients =
        ports->listeners.client_ca_file ? GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY
                                        : GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE;
    return grpc_ssl_server_credentials_create_with_options(
        grpc_ssl_server_credentials_create_options_using_config_fetcher(clients, fetch_tls, ports));
}

static ac_status open_tcp(ac_grpc_ports *ports, grpc_server *server, ac_error *error) {
    const ac_grpc_listeners *listeners = &ports->listeners;
    AC_TRY(ac_secret_read(listeners->token, &ports->tokens, error));
    if (ports->tokens && !*ports->tokens)
        return ac_fail(error, AC_FATAL, "the token is empty");
    AC_TRY(ac_grpc_tls_check(listeners->cert_file, listeners->key_file, listeners->client_ca_file, error));
    char *address = ac_format("%s%s", listeners->address[0] == ':' ? "0.0.0.0" : "", listeners->address);
    bool bound = add_port(server, address, tcp_credentials(ports));
    free(address);
    return bound ? AC_OK : ac_fail(error, AC_FATAL, "the port is in use, or the host is not this machine");
}

ac_status ac_grpc_ports_open(ac_grpc_ports *ports, grpc_server *server, ac_error *error) {
    const ac_grpc_listeners *listeners = &ports->listeners;
    AC_TRY(ac_grpc_listeners_check(listeners, error));
    if (listeners->address && open_tcp(ports, server, error) != AC_OK)
        return ac_wrap(error, "could not listen on %s", listeners->address);
    return listeners->socket
               ? open_socket(server, listeners->socket, listeners->socket_for_all ? 0666 : 0660, error)
               : AC_OK;
}

void ac_grpc_ports_free(ac_grpc_ports *ports) {
    free(ports->tokens);
    for (size_t i = 0; i < PEM_COUNT; i++)
        ac_buffer_free(&ports->pems[i]);
}

static void refresh_tokens(ac_grpc_ports *ports) {
    if (!ports->listeners.token.file || ac_now_ms() - ports->tokens_read_ms < TOKEN_REFRESH_MS)
        return;
    ports->tokens_read_ms = ac_now_ms();
    free(ports->tokens);
    ac_error error;
    bool failing = ac_secret_read(ports->listeners.token, &ports->tokens, &error) != AC_OK;
    if (failing && !ports->tokens_failing) {
        ac_wrap(&error, "refusing calls on %s", ports->listeners.address);
        ac_log_error(AC_LOG_ERROR, &error);
    }
    ports->tokens_failing = failing;
}

static bool holds_token(const char *tokens, ac_bytes authorization) {
    const size_t scheme = strlen("Bearer ");
    if (!tokens || authorization.size <= scheme || strncasecmp(authorization.data, "Bearer ", scheme) != 0)
        return false;
    const char *offered = (const char *)authorization.data + scheme;
    for (const char *line = tokens; *(line += strspn(line, " \t\r\n")); line += strcspn(line, "\n")) {
        size_t size = strcspn(line, "\n");
        while (strchr(" \t\r", line[size - 1]))
            size--;
        if (size == authorization.size - scheme && CRYPTO_memcmp(line, offered, size) == 0)
            return true;
    }
    return false;
}

bool ac_grpc_ports_admit(ac_grpc_ports *ports, grpc_call *call, ac_bytes authorization) {
    if (!ports->listeners.address || !ac_secret_is_set(ports->listeners.token))
        return true;
    refresh_tokens(ports);
    if (holds_token(ports->tokens, authorization))
        return true;
    char *peer = grpc_call_get_peer(call);
    bool on_socket = strncmp(peer, "unix:", strlen("unix:")) == 0;
    gpr_free(peer);
    return on_socket;
}
