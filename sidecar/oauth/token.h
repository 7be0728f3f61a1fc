/* Tokens for Kafka, from an OIDC provider's client credentials grant (RFC 6749, section 4.4). */
#pragma once

#include "config/config.h"

AC_MUST_USE ac_status oauth_check_settings(const config *settings, ac_error *error);

/* An ac_token_source whose context is the `config`. All the clients of a process share one token, which is
 * renewed half-way through its life and kept for as long as it lasts if the provider is away. */
AC_MUST_USE ac_status oauth_token(const void *settings, char **token, ac_error *error);

/* Reads the endpoint's answer. The caller frees `*token`. Errors quote only the provider's error code. */
AC_MUST_USE ac_status oauth_read_answer(int http_status, ac_bytes body, char **token, int64_t *life_ms,
                                        ac_error *error);
