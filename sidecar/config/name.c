/* The three spellings of a setting's key, and finding a setting by any of them. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "config/value.h"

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

const setting *setting_suggest(const setting_group *group, const char *name) {
    char wanted[SETTING_NAME_SIZE];
    spell(wanted, "", name, '_', tolower);
    const setting *closest = NULL;
    size_t lowest = strlen(wanted) / 3 + 2;
    for (const setting *row = group->settings; row < group->settings + group->count; row++) {
        char key[SETTING_NAME_SIZE];
        spell(key, "", row->key, '_', tolower);
        size_t distance = edit_distance(wanted, key);
        if (strlen(wanted) > 3 && strstr(key, wanted))
            distance = AC_MIN(distance, 2);
        if (distance < lowest) {
            lowest = distance;
            closest = row;
        }
    }
    return closest;
}
