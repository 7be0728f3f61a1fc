/* A thread with a database session and a short queue of requests, so that the HTTP loop never waits. */
#pragma once

#include "admin/exchange.h"
#include "operate/session.h"

typedef struct desk desk;

/* Must answer each of the linked exchanges: all that had queued up, oldest first. */
typedef void desk_clerk(session *database, exchange *queue, void *context);

desk *desk_open(const config *settings, const char *purpose, int64_t timeout_ms, desk_clerk *clerk,
                void *context);
/* Answers 503 if the queue is full or the desk has stopped. */
void desk_submit(desk *self, exchange *request);
/* Interrupts the work in hand, and returns once everything is answered. */
void desk_stop(desk *self);
void desk_free(desk *self);
