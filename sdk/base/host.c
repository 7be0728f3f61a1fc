#include "base/host.h"

#include <arpa/inet.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"

char *ac_host_name(void) {
    char *name = ac_alloc(HOST_NAME_MAX + 2, 1);
    gethostname(name, HOST_NAME_MAX + 1);
    ac_utf8_mend(name, strlen(name));
    return name;
}

bool ac_host_is_loopback(const char *host) {
    struct in_addr address;
    if (inet_pton(AF_INET, host, &address) == 1)
        return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return strcasecmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0;
}
