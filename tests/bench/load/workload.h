/* The events of a run. Event n is written by writer n % writers, and all of it follows from n, so whoever
 * receives it can check every byte. Writers and receivers are processes that share a ledger file. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "aftercommit/common.h"

enum { MAX_EVENTS = 1 << 26, NAME_SIZE = 256 };

#define EVENT_TYPE "order.created"

typedef struct {
    _Atomic int64_t total; /* Set when the writers have finished. */
    _Atomic int64_t began_us;
    _Atomic int64_t sent_us[MAX_EVENTS]; /* When each event's commit began, or when it is due. */
} ledger;

typedef struct {
    const char *topic; /* The topics are this, a dot and a number. */
    int64_t topics;
    int64_t keys;
    int64_t writers;
    size_t size;
    ledger *ledger;
} workload;

typedef struct {
    char topic[NAME_SIZE];
    char key[32];
    char number[24];
    char *payload; /* `size` bytes of JSON and a NUL. */
} order;

/* From the options. */
workload workload_open(void);
void workload_topic(const workload *work, int64_t n, char topic[NAME_SIZE]);
/* Reuses the payload's memory, which the caller frees in the end. */
void workload_order(const workload *work, int64_t n, order *event);
