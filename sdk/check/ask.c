#include "check/ask.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "check/answer.h"

enum { FIRST_PAUSE_MS = 4, LONGEST_PAUSE_MS = 100, MAX_TOKEN_BYTES = 256 };

ac_status ac_check_ask_again(ac_check_source *ask, void *source, const ac_question *question,
                             bool (*is_open)(const ac_answer *), ac_answer *answers, ac_error *error) {
    ac_lookup *lookups = ac_alloc(question->count, sizeof *lookups);
    ac_answer *fresh = ac_alloc(question->count, sizeof *fresh);
    ac_question rest = {question->entity, lookups, 0, question->timeout_ms};
    for (size_t i = 0; i < question->count; i++)
        if (is_open(&answers[i]))
            lookups[rest.count++] = question->lookups[i];
    ac_status status = rest.count ? ask(source, &rest, fresh, error) : AC_OK;
    for (size_t i = 0, next = 0; status == AC_OK && i < question->count; i++) {
        if (is_open(&answers[i])) {
            ac_answer_clear(&answers[i]);
            answers[i] = fresh[next++];
        }
    }
    if (status != AC_OK)
        ac_answers_clear(answers, question->count);
    free(fresh);
    free(lookups);
    return status;
}

static bool is_behind(const ac_answer *answer) {
    return answer->presence == AC_NOT_YET;
}

static bool lacks_row(const ac_answer *answer) {
    return answer->presence != AC_PRESENT;
}

static ac_status keep_asking(ac_check_source *ask, void *source, const ac_question *question,
                             const ac_check_wait *wait, ac_answer *answers, ac_error *error) {
    int64_t started_ms = ac_now_ms();
    AC_TRY(ask(source, question, answers, error));
    bool (*is_open)(const ac_answer *) = wait->for_row ? lacks_row : is_behind;
    size_t settled = 0;
    for (int tries = 1;; tries++) {
        while (settled < question->count && !is_open(&answers[settled]))
            settled++;
        int64_t left_ms = wait->timeout_ms - (ac_now_ms() - started_ms);
        if (settled == question->count || left_ms <= 0 ||
            (wait->is_cancelled && wait->is_cancelled(wait->context)))
            return AC_OK;
        int64_t pause_ms = ac_backoff_ms(tries, FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
        poll(NULL, 0, (int)AC_MIN(pause_ms, left_ms));
        AC_TRY(ac_check_ask_again(ask, source, question, is_open, answers, error));
    }
}

static bool is_text(const char *text, size_t max_bytes) {
    size_t size = text ? strnlen(text, max_bytes + 1) : 0;
    return text && size <= max_bytes && ac_utf8_valid(text, size);
}

static ac_status check_limits(const ac_question *question, ac_error *error) {
    if (question->count > AC_CHECK_MAX_LOOKUPS)
        return ac_fail(error, AC_REJECT, "%zu lookups exceed the limit of %d", question->count,
                       AC_CHECK_MAX_LOOKUPS);
    if (question->entity->when.count > AC_CHECK_MAX_WHEN)
        return ac_fail(error, AC_FATAL, "a state check can list at most %d values", AC_CHECK_MAX_WHEN);
    for (size_t i = 0; i < question->count; i++)
        if (!is_text(question->lookups[i].id, AC_CHECK_MAX_ID_BYTES))
            return ac_fail(error, AC_REJECT, "the id of lookup %zu is missing, not UTF-8 or over %d bytes", i,
                           AC_CHECK_MAX_ID_BYTES);
    return AC_OK;
}

ac_status ac_check_ask(ac_check_source *ask, void *source, const ac_question *question,
                       const ac_check_wait *wait, ac_answer *answers, ac_error *error) {
    if (question->count == 0)
        return AC_OK;
    memset(answers, 0, question->count * sizeof *answers);
    ac_status status = check_limits(question, error);
    if (status == AC_OK) {
        /* Any producer can write the token's header, so nonsense in it only means that there is no token. */
        ac_lookup *lookups = ac_alloc(question->count, sizeof *lookups);
        for (size_t i = 0; i < question->count; i++) {
            const ac_lookup *given = &question->lookups[i];
            lookups[i] = (ac_lookup){given->id, is_text(given->token, MAX_TOKEN_BYTES) ? given->token : NULL};
        }
        ac_question clean = {question->entity, lookups, question->count, question->timeout_ms};
        status = keep_asking(ask, source, &clean, wait ? wait : &(ac_check_wait){0}, answers, error);
        free(lookups);
    }
    if (status == AC_OK)
        return AC_OK;
    const char *name = question->entity->name ? question->entity->name : question->entity->table;
    return ac_wrap(error, "could not check \"%s\"", name ? name : "");
}
