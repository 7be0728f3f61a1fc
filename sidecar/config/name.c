/* The three spellings of a setting's key, and finding a setting by any of them. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "config/value.h"

#define VALUE_STARTS " :="

static void spell(char name[SETTING_NAME_SIZE], const char *prefix, const char *key, char separator,
                  int (*letter_case)(int)) {
    (void)snprintf(name, SETTING_NAME_SIZE, "%s%s", prefix, key);
    for (char *at = name + strlen(prefix); *at; at++)
        *at = (char)(strchr("._-", *at) ? separator : letter_case((unsigned char)*at));
}

void setting_flag(const setting *row, char name[SETTING_NAME_SIZE]) {
    spell(name, "--", row->key, '-', tolower);
}

void setting_variable(const setting *row, char name[SETTING_NAME_SIZE]) {
    spell(name, "AFTERCOMMIT_", row->key, '_', toupper);
}

setting_slot setting_find(const setting_group *group, void *target, const char *name) {
    char wanted[SETTING_NAME_SIZE];
    spell(wanted, "", name, '_', tolower);
    for (const setting *row = group->settings; row < group->settings + group->count; row++) {
        char key[SETTING_NAME_SIZE];
        spell(key, "", row->key, '_', tolower);
        size_t size = strlen(key);
        if (strncmp(wanted, key, size) != 0)
            continue;
        bool is_file = row->kind == SETTING_SECRET && strcmp(wanted + size, "_file") == 0;
        if (is_file || !wanted[size])
            return (setting_slot){row, (char *)target + row->offset, is_file};
    }
    return (setting_slot){0};
}

static size_t edit_distance(const char *a, const char *b) {
    size_t costs[SETTING_NAME_SIZE];
    size_t size = strlen(b);
    for (size_t j = 0; j <= size; j++)
        costs[j] = j;
    for (; *a; a++) {
        size_t diagonal = costs[0]++;
        for (size_t j = 1; j <= size; j++) {
            size_t best = AC_MIN(diagonal + (*a != b[j - 1]), AC_MIN(costs[j], costs[j - 1]) + 1);
            diagonal = costs[j];
            costs[j] = best;
        }
    }
    return costs[size];
}

static size_t unlikeness(const char *name, const char *candidate) {
    char wanted[SETTING_NAME_SIZE];
    char key[SETTING_NAME_SIZE];
    spell(wanted, "", name, '_', tolower);
    spell(key, "", candidate, '_', tolower);
    wanted[strcspn(wanted, VALUE_STARTS)] = '\0';
    size_t distance = edit_distance(wanted, key);
    if (strlen(wanted) > 3 && strstr(key, wanted))
        return AC_MIN(distance, 2);
    return distance <= strlen(wanted) / 3 + 1 ? distance : SIZE_MAX;
}

bool setting_suggest(const setting_group *group, const char *name, char key[SETTING_NAME_SIZE]) {
    size_t lowest = SIZE_MAX;
    for (const setting *row = group->settings; row < group->settings + group->count; row++) {
        for (int as_file = 0; as_file <= (row->kind == SETTING_SECRET); as_file++) {
            char candidate[SETTING_NAME_SIZE];
            (void)snprintf(candidate, sizeof candidate, "%s%s", row->key, as_file ? "_file" : "");
            size_t distance = unlikeness(name, candidate);
            if (distance < lowest) {
                lowest = distance;
                memcpy(key, candidate, sizeof candidate);
            }
        }
    }
    return lowest != SIZE_MAX;
}

ac_status setting_fail_unknown(const char *kind, const char *name, ac_error *error) {
    int size = (int)strcspn(name, VALUE_STARTS);
    ac_fail(error, AC_FATAL, "unknown %s \"%.*s%s\"", kind, size + (name[size] != '\0'), name,
            name[size] ? "..." : "");
    return ac_hint(error, "`aftercommit settings` lists the settings");
}
