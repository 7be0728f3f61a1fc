#include "config/value.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "base/text.h"

typedef struct {
    const char *name;
    int64_t factor;
} unit;

static const unit no_units[] = {{"", 1}, {0}};
static const unit size_units[] = {{"", 1},
                                  {"B", 1},
                                  {"kB", 1000},
                                  {"KiB", 1 << 10},
                                  {"MB", 1000000},
                                  {"MiB", 1 << 20},
                                  {"GB", 1000000000},
                                  {"GiB", 1 << 30},
                                  {0}};
static const unit duration_units[] = {{"ms", 1},      {"s", 1000},     {"m", 60000},
                                      {"h", 3600000}, {"d", 86400000}, {0}};

/* Far above any sensible value, and low enough that adding it to a clock cannot overflow. */
static const double highest_number = 1e14;

void *setting_store_keep(setting_store *store, void *memory) {
    if ((store->count & (store->count - 1)) == 0)
        store->blocks = ac_realloc((void *)store->blocks, store->count * 2, sizeof(void *));
    store->blocks[store->count++] = memory;
    return memory;
}

void setting_store_free(setting_store *store) {
    while (store->count)
        free(store->blocks[--store->count]);
    free((void *)store->blocks);
    store->blocks = NULL;
}

static char *keep_trimmed(setting_store *store, const char *text) {
    return ac_trim(setting_store_keep(store, ac_strdup(text)));
}

static ac_status parse_number(const setting *row, const char *text, const unit *units, const char *example,
                              int64_t *number, ac_error *error) {
    size_t digits = strspn(text, "0123456789.");
    char *end;
    double value = strtod(text, &end);
    const unit *found = units;
    // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): each list ends without a name.
    while (found->name && strcasecmp(end + strspn(end, " "), found->name) != 0)
        found++;
    value *= (double)found->factor;
    bool readable = digits && end == text + digits && (found->name || strcmp(text, "0") == 0);
    if (!readable || (units == no_units && strchr(text, '.'))) {
        ac_fail(error, AC_FATAL, "\"%s\" is not %s", text, example);
        return AC_FATAL;
    }
    int64_t max = row->max ? row->max : (int64_t)highest_number;
    const char *base = units == no_units ? "" : units == size_units ? " bytes" : "ms";
    if (value < (double)row->min)
        return ac_fail(error, AC_FATAL, "\"%s\" is below the minimum of %" PRId64 "%s", text, row->min, base);
    if (value > (double)max)
        return ac_fail(error, AC_FATAL, "\"%s\" is above the maximum of %" PRId64 "%s", text, max, base);
    *number = (int64_t)(value + 0.001);
    return AC_OK;
}

static int find_choice(const char *choices, const char *text) {
    for (int index = 0; *choices; index++) {
        size_t size = strcspn(choices, "|");
        if (size == strlen(text) && strncasecmp(choices, text, size) == 0)
            return index;
        choices += size + (choices[size] == '|');
    }
    return -1;
}

/* Makes room for one more element of an array that the store owns. */
static void *grow(setting_store *store, const void *items, size_t count, size_t size, ac_error *error) {
    if (count >= SETTING_MAX_ELEMENTS) {
        ac_fail(error, AC_FATAL, "it has more than %d elements", SETTING_MAX_ELEMENTS);
        return NULL;
    }
    if (count & (count - 1))
        return (void *)items;
    void *larger = setting_store_keep(store, ac_alloc(count * 2, size));
    return count ? memcpy(larger, items, count * size) : larger;
}

ac_status setting_add_element(setting_store *store, setting_list *list, const char *text, ac_error *error) {
    const char **items = grow(store, (const void *)list->items, list->count, sizeof *items, error);
    if (!items)
        return AC_FATAL;
    items[list->count++] = keep_trimmed(store, text);
    list->items = items;
    return AC_OK;
}

ac_status setting_add_pair(setting_store *store, ac_pairs *pairs, const char *name, const char *value,
                           ac_error *error) {
    ac_pair *items = grow(store, pairs->items, pairs->count, sizeof *items, error);
    if (!items)
        return AC_FATAL;
    items[pairs->count++] = (ac_pair){keep_trimmed(store, name), keep_trimmed(store, value)};
    pairs->items = items;
    return AC_OK;
}

static ac_status parse_list(setting_store *store, char *text, setting_list *list, ac_error *error) {
    *list = (setting_list){0};
    for (char *element; (element = strsep(&text, ",\n"));)
        if (*ac_trim(element))
            AC_TRY(setting_add_element(store, list, element, error));
    return AC_OK;
}

/* Like strsep() at a semicolon or a line's end, but "\;" stands for a semicolon. */
static char *next_pair(char **text) {
    char *start = *text;
    char *from = start;
    char *to = start;
    if (!start)
        return NULL;
    for (; *from && *from != ';' && *from != '\n'; *to++ = *from++)
        from += from[0] == '\\' && from[1] == ';';
    *text = *from ? from + 1 : NULL;
    *to = '\0';
    return start;
}

static ac_status parse_pairs(setting_store *store, char *text, ac_pairs *pairs, ac_error *error) {
    for (char *value; (value = next_pair(&text));) {
        if (!*ac_trim(value))
            continue;
        const char *name = strsep(&value, "=");
        if (!value) {
            ac_fail(error, AC_FATAL, "it is not of the form name=value;name=value");
            return ac_hint(error, "write a semicolon inside a value as \\;");
        }
        AC_TRY(setting_add_pair(store, pairs, name, value, error));
    }
    return AC_OK;
}

ac_status setting_assign(setting_store *store, setting_slot slot, const char *text, ac_error *error) {
    char *value = keep_trimmed(store, text);
    const char *if_any = *value ? value : NULL;
    int index;
    switch (slot.row->kind) {
    case SETTING_TEXT:
        *(const char **)slot.member = if_any;
        return AC_OK;
    case SETTING_SECRET:
        *(ac_secret *)slot.member = slot.is_file ? (ac_secret){.file = if_any} : (ac_secret){.value = if_any};
        return AC_OK;
    case SETTING_BOOL:
        index = find_choice("false|true|no|yes|off|on|0|1", value);
        *(bool *)slot.member = index % 2 == 1;
        return index >= 0 ? AC_OK : ac_fail(error, AC_FATAL, "\"%s\" is neither true nor false", value);
    case SETTING_INT:
        return parse_number(slot.row, value, no_units, "a whole number such as 10", slot.member, error);
    case SETTING_SIZE:
        return parse_number(slot.row, value, size_units, "a size such as 512, 64KiB or 1MB", slot.member,
                            error);
    case SETTING_DURATION:
        return parse_number(slot.row, value, duration_units, "a duration such as 250ms, 3s, 5m, 2h or 7d",
                            slot.member, error);
    case SETTING_CHOICE:
        index = *(int *)slot.member = find_choice(slot.row->choices, value);
        return index >= 0 ? AC_OK
                          : ac_fail(error, AC_FATAL, "\"%s\" is not one of %s", value, slot.row->choices);
    case SETTING_LIST:
        return parse_list(store, value, slot.member, error);
    case SETTING_PAIRS:
        return parse_pairs(store, value, slot.member, error);
    case SETTING_ITEMS:
        break;
    }
    return ac_fail(error, AC_FATAL, "it must be a map in the YAML file, from names to their settings");
}

void setting_apply_defaults(setting_store *store, const setting_group *group, void *target) {
    for (const setting *row = group->settings; row < group->settings + group->count; row++) {
        ac_error error;
        setting_slot slot = {.row = row, .member = (char *)target + row->offset};
        if (row->fallback && setting_assign(store, slot, row->fallback, &error) != AC_OK)
            abort(); /* The table itself is wrong. */
    }
}

bool setting_is_set(const setting *row, const void *target) {
    const void *member = (const char *)target + row->offset;
    switch (row->kind) {
    case SETTING_TEXT:
        return *(const char *const *)member != NULL;
    case SETTING_SECRET:
        return ac_secret_is_set(*(const ac_secret *)member);
    case SETTING_LIST:
        return ((const setting_list *)member)->count > 0;
    case SETTING_PAIRS:
        return ((const ac_pairs *)member)->count > 0;
    default:
        return true;
    }
}
