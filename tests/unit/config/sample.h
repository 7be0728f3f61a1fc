/* A table with a setting of each kind. */
#pragma once

#include "config/value.h"
#include "unit.h"

typedef struct {
    const char *name;
    const char *url;
    int64_t attempts;
    int64_t backoff_ms;
} sample_item;

typedef struct {
    const char *hosts;
    ac_secret password;
    bool enabled;
    int64_t count;
    int64_t size;
    int64_t wait_ms;
    int mode;
    setting_list topics;
    ac_pairs properties;
    setting_items hooks;
} sample;

#define ROW(type, name, kind_name, member, ...)                                                              \
    {.key = (name), .kind = SETTING_##kind_name, .offset = offsetof(type, member), __VA_ARGS__}

static const setting item_rows[] = {
    ROW(sample_item, "url", TEXT, url, .required = true),
    ROW(sample_item, "retry.attempts", INT, attempts, .fallback = "3"),
    ROW(sample_item, "retry.backoff", DURATION, backoff_ms, .fallback = "1s"),
};
static const setting_group item_group = {item_rows, AC_COUNT(item_rows), sizeof(sample_item)};

static const setting sample_rows[] = {
    ROW(sample, "server.hosts", TEXT, hosts, .joins = true),
    ROW(sample, "server.password", SECRET, password, ),
    ROW(sample, "enabled", BOOL, enabled, .fallback = "true"),
    ROW(sample, "count", INT, count, .min = 1, .max = 100),
    ROW(sample, "max_size", SIZE, size, ),
    ROW(sample, "wait", DURATION, wait_ms, .fallback = "3s"),
    ROW(sample, "mode", CHOICE, mode, .choices = "slow|slower"),
    ROW(sample, "topics", LIST, topics, .fallback = "default"),
    ROW(sample, "properties", PAIRS, properties, ),
    ROW(sample, "hooks", ITEMS, hooks, .group = &item_group),
};
static const setting_group sample_group = {sample_rows, AC_COUNT(sample_rows), sizeof(sample)};

static setting_store store;
static sample values;
static ac_error error;

static inline void start_over(void) {
    setting_store_free(&store);
    values = (sample){0};
    setting_apply_defaults(&store, &sample_group, &values);
}
