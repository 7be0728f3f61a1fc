/* libaftercommit: commit rows with their events, and consume events with effects that happen once.
 *
 * The library never prints, exits or installs signal handlers. Like the libraries beneath it, it aborts when
 * memory runs out. */
#ifndef AFTERCOMMIT_H
#define AFTERCOMMIT_H

#include <libpq-fe.h>
#include <librdkafka/rdkafka.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#include "aftercommit/common.h"

#include "aftercommit/client.h"
#include "aftercommit/consumer.h"

#ifdef __cplusplus
}
#endif
#endif
