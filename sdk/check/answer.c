#include "check/answer.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

ac_presence ac_presence_of(ac_token_standing token, bool found) {
    /* A reader that is behind may have an older version of the row, which is no answer either. */
    if (token == AC_TOKEN_AHEAD)
        return AC_NOT_YET;
    if (found)
        return AC_PRESENT;
    return token == AC_TOKEN_REACHED ? AC_ABSENT : AC_UNKNOWN;
}

const char *ac_presence_name(ac_presence presence) {
    static const char *const names[] = {
        [AC_UNKNOWN] = "unknown", [AC_PRESENT] = "present", [AC_NOT_YET] = "not_yet", [AC_ABSENT] = "absent"};
    return names[presence];
}

const char *ac_answer_column(const ac_answer *answer, const char *name) {
    for (size_t i = 0; i < answer->columns.count; i++)
        if (strcmp(answer->columns.items[i].name, name) == 0)
            return answer->columns.items[i].value;
    return NULL;
}

static bool passes(const ac_answer *answer, ac_pairs when) {
    for (size_t i = 0; i < when.count; i++) {
        const char *column = when.items[i].name;
        const char *value = ac_answer_column(answer, column);
        bool allowed = false;
        for (size_t j = 0; value && !allowed && j < when.count; j++)
            allowed = strcmp(when.items[j].name, column) == 0 && strcmp(when.items[j].value, value) == 0;
        if (!allowed)
            return false;
    }
    return true;
}

static const char *keep(char **space, const char *text) {
    const char *kept = *space;
    *space = stpcpy(*space, text) + 1;
    return kept;
}

ac_answer ac_answer_present(ac_pairs columns, ac_pairs when) {
    size_t size = columns.count * sizeof(ac_pair);
    for (size_t i = 0; i < columns.count; i++)
        if (columns.items[i].value)
            size += strlen(columns.items[i].name) + strlen(columns.items[i].value) + 2;
    ac_pair *pairs = ac_alloc(1, size);
    char *space = (char *)(pairs + columns.count);
    size_t count = 0;
    for (size_t i = 0; i < columns.count; i++) {
        if (!columns.items[i].value)
            continue;
        pairs[count].name = keep(&space, columns.items[i].name);
        pairs[count++].value = keep(&space, columns.items[i].value);
    }
    ac_answer answer = {.presence = AC_PRESENT, .columns = {pairs, count}};
    answer.matches = passes(&answer, when);
    return answer;
}

void ac_answer_clear(ac_answer *answer) {
    free((void *)answer->columns.items);
    *answer = (ac_answer){0};
}

void ac_answers_clear(ac_answer *answers, size_t count) {
    for (size_t i = 0; i < count; i++)
        ac_answer_clear(&answers[i]);
}
