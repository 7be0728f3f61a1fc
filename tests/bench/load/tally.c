#include "tally.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"

enum { PATIENCE_US = 300000000 };

tally tally_open(int64_t lanes) {
    workload work = workload_open();
    return (tally){.work = work,
                   .skip_us = option_int("skip_ms", 0) * 1000,
                   .last_us = ac_now_us(),
                   .seen = ac_alloc(MAX_EVENTS, sizeof(bool)),
                   .newest = ac_alloc((size_t)(lanes * work.writers), sizeof(int64_t))};
}

int64_t tally_number(ac_bytes payload) {
    const unsigned char *text = payload.data;
    int64_t n = 0;
    for (size_t i = strlen("{\"n\":"); i < payload.size && isdigit(text[i]) && n < MAX_EVENTS; i++)
        n = n * 10 + (text[i] - '0');
    return n;
}

void tally_add(tally *self, int64_t lane, const char *topic, ac_bytes key, ac_bytes payload) {
    const workload *work = &self->work;
    int64_t n = tally_number(payload);
    self->last_us = ac_now_us();
    if (!self->received++)
        self->first_us = self->last_us;
    if (n >= MAX_EVENTS || !work->ledger->sent_us[n])
        die("event %" PRId64 " arrived but was never committed", n);
    workload_order(work, n, &self->expected);
    if (strcmp(topic, self->expected.topic) != 0 || !ac_bytes_equal(key, ac_text_bytes(self->expected.key)) ||
        !ac_bytes_equal(payload, (ac_bytes){self->expected.payload, work->size}))
        die("event %" PRId64 " arrived with another topic, key or payload", n);
    if (self->seen[n])
        die("event %" PRId64 " arrived twice", n);
    self->seen[n] = true;
    int64_t *newest = &self->newest[lane * work->writers + n % work->writers];
    if (n < *newest)
        die("event %" PRId64 " arrived after its writer's event %" PRId64, n, *newest - 1);
    *newest = n + 1;
    if (work->ledger->sent_us[n] >= work->ledger->began_us + self->skip_us)
        timings_add(&self->latencies, self->last_us - work->ledger->sent_us[n]);
}

bool tally_is_complete(const tally *self) {
    int64_t total = self->work.ledger->total;
    if (stop_requested() || ac_now_us() - self->last_us > PATIENCE_US)
        die("only %" PRId64 " of %" PRId64 " events arrived", self->received, total);
    return total && self->received >= total;
}

void tally_report(tally *self) {
    printf("{\"events\": %" PRId64 ", \"seconds\": %.6f", self->received,
           (double)(self->last_us - self->first_us) / 1e6);
    timings_report(&self->latencies, "");
    puts("}");
    free(self->seen);
    free(self->newest);
    free(self->expected.payload);
}
