#include "grpc/tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static ac_status fail_file(const char *path, const char *expected, ac_error *error) {
    if (access(path, R_OK) != 0)
        return ac_fail(error, AC_FATAL, "could not open \"%s\": %s", path, strerror(errno));
    return ac_fail(error, AC_FATAL, "could not use \"%s\": it is not %s in PEM form", path, expected);
}

ac_status ac_grpc_tls_check(const char *cert_file, const char *key_file, const char *ca_file,
                            ac_error *error) {
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    if (!context)
        abort();
    SSL_CTX_set_default_passwd_cb_userdata(context, ""); /* Or an encrypted key asks the terminal. */
    ac_status status = AC_OK;
    if (cert_file && SSL_CTX_use_certificate_chain_file(context, cert_file) != 1)
        status = fail_file(cert_file, "a certificate", error);
    else if (key_file && (SSL_CTX_use_PrivateKey_file(context, key_file, SSL_FILETYPE_PEM) != 1 ||
                          SSL_CTX_check_private_key(context) != 1))
        status = fail_file(key_file, "the certificate's unencrypted key", error);
    else if (ca_file && SSL_CTX_load_verify_locations(context, ca_file, NULL) != 1)
        status = fail_file(ca_file, "a list of certificates", error);
    SSL_CTX_free(context);
    ERR_clear_error();
    return status;
}
