#include "grpc/address.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/host.h"
#include "base/percent.h"
#include "base/text.h"

char *ac_grpc_default_socket(void) {
    return ac_format("/tmp/aftercommit-%u/rpc.sock", geteuid());
}

static ac_status make_private_folder(const char *folder, ac_error *error) {
    struct stat found;
    if ((mkdir(folder, 0700) != 0 && errno != EEXIST) || lstat(folder, &found) != 0)
        ac_fail(error, AC_FATAL, "could not make the folder \"%s\": %s", folder, strerror(errno));
    else if (!S_ISDIR(found.st_mode) || found.st_uid != geteuid() || (found.st_mode & (S_IWGRP | S_IWOTH)))
        ac_fail(error, AC_FATAL, "\"%s\" is not a folder that only this user can write to", folder);
    else
        return AC_OK;
    return ac_hint(error, "set AFTERCOMMIT_SOCKET to a path in another folder");
}

ac_status ac_grpc_socket_check(const char *path, ac_error *error) {
    size_t longest = sizeof((struct sockaddr_un){0}.sun_path) - 1;
    if (strlen(path) > longest)
        return ac_fail(error, AC_FATAL, "the socket's path is longer than %zu bytes: \"%s\"", longest, path);
    char *usual = ac_grpc_default_socket();
    ac_status status = AC_OK;
    if (strcmp(path, usual) == 0) {
        *strrchr(usual, '/') = '\0';
        status = make_private_folder(usual, error);
    }
    free(usual);
    return status;
}

bool ac_grpc_is_host_port(const char *address) {
    const char *colon = strrchr(address, ':');
    int64_t port;
    if (!colon || !isdigit((uint8_t)colon[1]) || !ac_parse_int(colon + 1, &port) || port < 1 || port > 65535)
        return false;
    if (address[0] == '[')
        return colon[-1] == ']';
    return address + strcspn(address, ":/ ") == colon;
}

bool ac_grpc_is_loopback(const char *address) {
    char *host = ac_copy(address, strrchr(address, ':') - address);
    bool loopback = ac_host_is_loopback(host);
    free(host);
    return loopback;
}

char *ac_grpc_socket_uri(const char *path) {
    ac_buffer uri = {0};
    ac_buffer_add_text(&uri, "unix:");
    ac_percent_encode(&uri, ac_text_bytes(path + strspn(path, "/") - (*path == '/')), " ?#[]");
    return uri.data;
}
