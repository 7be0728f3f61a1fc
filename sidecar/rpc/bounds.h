/* The fixed limits of the Outbox service. Those of a message as a whole are in grpc/message.h. */
#pragma once

enum {
    LIMIT_STATEMENTS = 10000, /* In one message. */
    LIMIT_EVENTS = 10000,     /* In one message, with those made from rows. The same for cancellations. */
    LIMIT_PARAMS = 65535,     /* In one statement. */
    LIMIT_KEY_BYTES = 255,    /* An idempotency key or an import key. */
    LIMIT_SAVEPOINT_BYTES = 63,
    LIMIT_RESPONSE_BYTES = 4000000, /* Under the 4 MiB that gRPC clients take by default. */
    LIMIT_EMITTED_BYTES = 32 << 20, /* The events of one message, once made from rows. */
    LIMIT_PENDING_BYTES = 16 << 20, /* The Commit requests in progress, together. */
    LIMIT_WAITERS = 1024,           /* Calls that wait until published. More answer PENDING at once. */
    LIMIT_AWAITED_BYTES = 4 << 20,  /* The event ids that a Transact call can wait for. */
    LIMIT_IMPORT_BATCH = 10000,     /* Items in one transaction. */
};
