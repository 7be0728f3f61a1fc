#include "owner/credential.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"

static bool share_a_line(char *first, const char *second) {
    bool shared = false;
    for (char *line; !shared && (line = strsep(&first, "\n"));) {
        char *copy = ac_strdup(second);
        ac_trim(line);
        for (char *rest = copy, *other; *line && !shared && (other = strsep(&rest, "\n"));)
            shared = strcmp(line, ac_trim(other)) == 0;
        free(copy);
    }
    return shared;
}

static bool are_equal(char *first, const char *second) {
    return strcmp(first, second) == 0;
}

/* Something that `listen` does not ask for cannot keep anyone out, so it counts as held. */
static ac_status holds(ac_secret owner, ac_secret writer, bool (*overlap)(char *, const char *), bool *held,
                       ac_error *error) {
    char *has = NULL;
    char *needs = NULL;
    ac_status status = ac_secret_read(owner, &has, error);
    if (status == AC_OK)
        status = ac_secret_read(writer, &needs, error);
    *held = !needs || (has && overlap(has, needs));
    free(has);
    free(needs);
    return status;
}

ac_status credential_check_apart(const config *settings, ac_error *error) {
    if (!settings->owner_listen || !settings->listen)
        return AC_OK;
    bool token;
    bool certificate;
    AC_TRY(holds(settings->owner_token, settings->token, share_a_line, &token, error));
    AC_TRY(holds((ac_secret){.file = settings->owner_client_ca_file},
                 (ac_secret){.file = settings->tls_client_ca_file}, are_equal, &certificate, error));
    bool guarded = ac_secret_is_set(settings->token) || settings->tls_client_ca_file;
    if (!guarded || !token || !certificate)
        return AC_OK;
    ac_fail(error, AC_FATAL, "the credential of owner.listen also opens `listen`, where callers can run SQL");
    return ac_hint(error, "give each listener its own token or its own client authority");
}
