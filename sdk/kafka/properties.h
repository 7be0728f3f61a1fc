/* Turning the user's options and a role into librdkafka's properties. Errors never quote a secret. */
#pragma once

#include "kafka/client.h"

AC_MUST_USE ac_status ac_kafka_configure(rd_kafka_conf_t *conf, const ac_kafka_options *options,
                                         const ac_kafka_role *role, ac_error *error);
/* A property's value, for the caller to free; empty if it has none. */
char *ac_kafka_configured(const rd_kafka_conf_t *conf, const char *name);
