/* Keeping a client's password, token and certificates current. */
#pragma once

#include "kafka/attachment.h"

/* Before the client is made. */
void ac_kafka_watch_credentials(rd_kafka_conf_t *conf, ac_kafka_attachment *own);
/* Once it is. */
void ac_kafka_start_credentials(ac_kafka_attachment *own);
