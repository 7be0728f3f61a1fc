/* Services' claims to topics, and where they collide. No I/O.
 *
 * A claim is the JSON of one outbox's record in the owners' topic:
 *   {"service": "orders", "topics": ["orders", "billing.*"], "expires_ms": 1800000000000} */
#pragma once

#include <jansson.h>

#include "aftercommit/common.h"

/* NULL if the bytes are no claim. Members that later versions add are kept. */
json_t *claim_decode(ac_bytes record);
/* Whether `known`, which may be NULL, has these topics and lasts beyond `until_ms`. */
bool claim_is_current(const json_t *known, const json_t *topics, int64_t until_ms);

/* The narrower of two patterns if some topic matches both, or else NULL. */
const char *claim_overlap(const char *a, const char *b);

/* `claims` is an object of claims. Gives an object from each other service whose unexpired claim overlaps
 * `topics` to a message that says so. */
json_t *claim_conflicts(json_t *claims, const char *service, const json_t *topics, int64_t now_ms);
