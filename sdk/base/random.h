/* Random ids and jitter. Thread-safe. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Writes 2 * size random hex digits and a NUL. `size` is at most 32. */
void ac_random_hex(size_t size, char *hex);

/* The pause after `failures` failures in a row (1 or more): `first_ms` doubled each time up to `cap_ms`,
 * less a random part of up to half. */
int64_t ac_backoff_ms(int failures, int64_t first_ms, int64_t cap_ms);
