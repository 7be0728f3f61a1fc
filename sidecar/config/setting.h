/* What a setting is. One row drives its flag, variable, file key, help and reference entry. */
#pragma once

#include "base/error.h"

typedef struct {
    const char **items;
    size_t count;
} setting_list;

/* Named entries of the file, such as subscriptions. Each is a struct whose first member is `const char
 * *name`. */
typedef struct {
    void *items;
    size_t count;
} setting_items;

typedef enum {
    SETTING_TEXT,   /* NULL if unset. */
    SETTING_SECRET, /* Also has a `_file` form. */
    SETTING_BOOL,
    SETTING_INT,
    SETTING_SIZE,     /* In bytes: 512, 64KiB, 1MB. */
    SETTING_DURATION, /* In milliseconds: 250ms, 3s, 5m, 2h, 7d. */
    SETTING_CHOICE,   /* The index among `choices`. */
    SETTING_LIST,     /* Comma-separated, or a YAML list. */
    SETTING_PAIRS, /* name=value;name=value, or a YAML map. A list as a value gives one pair per element. */
    SETTING_ITEMS, /* Only in the file: a map from names to maps of `group`'s keys. */
} setting_kind;

#define SETTING_TEXT_TYPE const char *
#define SETTING_SECRET_TYPE ac_secret
#define SETTING_BOOL_TYPE bool
#define SETTING_INT_TYPE int64_t
#define SETTING_SIZE_TYPE int64_t
#define SETTING_DURATION_TYPE int64_t
#define SETTING_CHOICE_TYPE int
#define SETTING_LIST_TYPE setting_list
#define SETTING_PAIRS_TYPE ac_pairs

typedef struct setting_group setting_group;

typedef struct {
    const char *key; /* "relay.lease" is also --relay-lease and AFTERCOMMIT_RELAY_LEASE. */
    setting_kind kind;
    size_t offset;
    const char *fallback; /* The default as a user would write it, or NULL. */
    const char *help;
    const char *choices; /* "one|two" */
    int64_t min;
    int64_t max;   /* 0 for no limit. */
    bool joins;    /* Text that YAML may also give as a list, which commas then join. */
    bool required; /* At the top level, only for the commands that need it. */
    const setting_group *group;
} setting;

/* The settings of one struct. */
struct setting_group {
    const setting *settings;
    size_t count;
    size_t struct_size;
};
