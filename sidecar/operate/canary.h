/* Sending one event from the database through the running relay, and reading it back from Kafka. */
#pragma once

#include "kafka/client.h"
#include "operate/checkup.h"

/* `client` may create the canary's topic if `may_create`. */
void checkup_canary(checkup *self, rd_kafka_t *client, bool may_create);
