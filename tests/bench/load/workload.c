#include "workload.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "program.h"

enum { MIN_SIZE = 64, SLACK = 256 };

static const char *const words[] = {
    "walnut",  "linen",    "copper",  "travel", "kettle",  "garden", "wireless", "compact",
    "ceramic", "lamp",     "desk",    "wool",   "steel",   "mug",    "cable",    "bicycle",
    "filter",  "notebook", "blue",    "large",  "glass",   "shelf",  "boots",    "jacket",
    "bamboo",  "tray",     "speaker", "pillow", "outdoor", "knife",  "bottle",   "frame"};

workload workload_open(void) {
    workload work = {.topic = option_text("topic", NULL),
                     .topics = option_int("topics", 1),
                     .keys = option_int("keys", 10000),
                     .writers = option_int("writers", 1),
                     .size = (size_t)option_int("size", 256)};
    if (work.size < MIN_SIZE)
        die("size must be at least %d", MIN_SIZE);
    const char *path = option_text("ledger", NULL);
    int file = open(path, O_RDWR | O_CREAT, 0600);
    if (file < 0 || ftruncate(file, sizeof(ledger)) != 0)
        die("could not open %s: %m", path);
    work.ledger = mmap(NULL, sizeof(ledger), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (work.ledger == MAP_FAILED)
        die("could not map %s: %m", path);
    close(file);
    return work;
}

void workload_topic(const workload *work, int64_t n, char topic[NAME_SIZE]) {
    (void)snprintf(topic, NAME_SIZE, "%s.%" PRId64, work->topic, n % work->topics);
}

static uint32_t next_random(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(((*state ^ (*state >> 29)) * 0xbf58476d1ce4e5b9U) >> 32);
}

static const char *next_word(uint64_t *state) {
    return words[next_random(state) % AC_COUNT(words)];
}

static size_t write_item(char *at, uint64_t *state, bool first) {
    const char *adjective = next_word(state);
    const char *noun = next_word(state);
    uint32_t sku = next_random(state);
    uint32_t cents = next_random(state) % 50000;
    return (size_t)snprintf(at, SLACK,
                            "%s{\"sku\":\"%08X\",\"name\":\"%s %s\",\"quantity\":%u,\"price\":%u.%02u}",
                            first ? "" : ",", sku, adjective, noun, 1 + sku % 5, cents / 100, cents % 100);
}

/* As many items as fit, and a note that makes up the size. */
static void write_payload(char *text, size_t size, int64_t n) {
    static const char note[] = "],\"note\":\"";
    uint64_t state = (uint64_t)n;
    size_t end = size - strlen("\"}");
    size_t used = (size_t)snprintf(text, SLACK, "{\"n\":%" PRId64 ",\"customer\":\"%08x\",\"items\":[", n,
                                   next_random(&state));
    for (bool first = true;; first = false) {
        size_t added = write_item(text + used, &state, first);
        if (used + added + strlen(note) > end)
            break;
        used += added;
    }
    used += (size_t)snprintf(text + used, SLACK, "%s", note);
    while (used < end)
        used += (size_t)snprintf(text + used, SLACK, "%s ", next_word(&state));
    memcpy(text + end, "\"}", sizeof "\"}");
}

void workload_order(const workload *work, int64_t n, order *event) {
    if (!event->payload)
        event->payload = ac_alloc(1, work->size + SLACK);
    workload_topic(work, n, event->topic);
    (void)snprintf(event->key, sizeof event->key, "order-%" PRId64, n % work->keys);
    (void)snprintf(event->number, sizeof event->number, "%" PRId64, n);
    write_payload(event->payload, work->size, n);
}
