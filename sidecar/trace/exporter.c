#include "trace/exporter.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/random.h"
#include "base/thread.h"
#include "http/client.h"
#include "trace/otlp.h"

enum { MAX_ATTEMPTS = 5, MAX_PAUSE_MS = 30000, COMPLAINT_INTERVAL_MS = 60000 };

struct exporter {
    const trace_options *options;
    http_client *http;
    pthread_t thread;
    ac_bell batch_ready;
    ac_bell stopping;
    _Atomic int64_t stop_deadline_ms;
    atomic_size_t dropped; /* Since the last complaint. */
    int64_t next_complaint_ms;
    pthread_mutex_t mutex; /* For the queue, which is a ring. */
    ac_buffer *queue;
    size_t first;
    size_t count;
};

void exporter_add(exporter *self, ac_buffer span) {
    size_t capacity = self->options->queue_size;
    pthread_mutex_lock(&self->mutex);
    bool fits = self->count < capacity;
    if (fits)
        self->queue[(self->first + self->count++) % capacity] = span;
    bool batch_ready = fits && self->count == (size_t)self->options->batch_size;
    pthread_mutex_unlock(&self->mutex);
    if (batch_ready)
        ac_bell_ring(&self->batch_ready);
    if (!fits) {
        self->dropped++;
        ac_buffer_free(&span);
    }
}

void exporter_count_dropped(exporter *self, size_t count) {
    self->dropped += count;
}

static size_t take_batch(exporter *self, ac_buffer *batch) {
    pthread_mutex_lock(&self->mutex);
    size_t count = AC_MIN(self->count, (size_t)self->options->batch_size);
    for (size_t i = 0; i < count; i++, self->count--) {
        batch[i] = self->queue[self->first];
        self->first = (self->first + 1) % self->options->queue_size;
    }
    pthread_mutex_unlock(&self->mutex);
    return count;
}

static bool is_out_of_time(void *context) {
    int64_t deadline_ms = ((exporter *)context)->stop_deadline_ms;
    return deadline_ms && !ac_left_ms(deadline_ms);
}

static ac_status post(exporter *self, ac_bytes body, int64_t *retry_after_ms, ac_error *error) {
    const trace_options *options = self->options;
    http_request request = {.url = options->url,
                            .headers = options->headers,
                            .body = body,
                            .timeout_ms = options->timeout_ms,
                            .ca_file = options->ca_file,
                            .cert_file = options->cert_file,
                            .key_file = options->key_file,
                            .is_cancelled = is_out_of_time,
                            .context = self};
    http_response response;
    ac_status status = http_post(self->http, &request, &response, error);
    ac_buffer_free(&response.body);
    *retry_after_ms = AC_MIN(response.retry_after_ms, MAX_PAUSE_MS);
    int code = response.status;
    if (status != AC_OK || code / 100 == 2)
        return status;
    bool passing = code == 429 || (code >= 502 && code <= 504);
    return ac_fail(error, passing ? AC_RETRY : AC_REJECT, "the collector answered %d", code);
}

static ac_status export_batch(exporter *self, const ac_buffer *batch, size_t count, ac_error *error) {
    ac_buffer body = {0};
    otlp_request(&body, self->options->resource, batch, count);
    ac_status status;
    for (int attempt = 1;; attempt++) {
        int64_t pause_ms;
        status = post(self, (ac_bytes){body.data, body.size}, &pause_ms, error);
        if (status != AC_RETRY || attempt == MAX_ATTEMPTS || ac_bell_is_closed(&self->stopping))
            break;
        ac_bell_wait(&self->stopping, pause_ms ? pause_ms : ac_backoff_ms(attempt, 500, MAX_PAUSE_MS));
    }
    ac_buffer_free(&body);
    return status;
}

static void complain(exporter *self, const char *cause) {
    if (!self->dropped || ac_left_ms(self->next_complaint_ms))
        return;
    self->next_complaint_ms = ac_now_ms() + COMPLAINT_INTERVAL_MS;
    ac_log(AC_LOG_WARNING, "dropped %zu spans: %s", atomic_exchange(&self->dropped, 0), cause);
}

static void export_queue(exporter *self, ac_buffer *batch) {
    size_t count;
    do {
        count = take_batch(self, batch);
        ac_error error;
        if (count && !is_out_of_time(self) && export_batch(self, batch, count, &error) != AC_OK) {
            self->dropped += count;
            complain(self, error.message);
        }
        complain(self, "the queue was full; sample fewer traces, or raise OTEL_BSP_MAX_QUEUE_SIZE");
        for (size_t i = 0; i < count; i++)
            ac_buffer_free(&batch[i]);
    } while (count == (size_t)self->options->batch_size);
}

static void *run(void *argument) {
    exporter *self = argument;
    ac_buffer *batch = ac_alloc(self->options->batch_size, sizeof *batch);
    for (bool open = true; open;) {
        open = ac_bell_wait(&self->batch_ready, self->options->delay_ms);
        export_queue(self, batch);
    }
    free(batch);
    return NULL;
}

exporter *exporter_start(const trace_options *options) {
    exporter *self = ac_alloc(1, sizeof *self);
    *self = (exporter){.options = options,
                       .http = http_client_new(),
                       .batch_ready = AC_BELL_INIT,
                       .stopping = AC_BELL_INIT,
                       .mutex = PTHREAD_MUTEX_INITIALIZER,
                       .queue = ac_alloc(options->queue_size, sizeof(ac_buffer))};
    self->thread = ac_thread_start("trace", run, self);
    return self;
}

void exporter_stop(exporter *self, int64_t deadline_ms) {
    self->stop_deadline_ms = deadline_ms;
    ac_bell_close(&self->stopping);
    ac_bell_close(&self->batch_ready);
    pthread_join(self->thread, NULL);
    http_client_free(self->http);
    free(self->queue);
    free(self);
}
