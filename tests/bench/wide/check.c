/* Asking the owner at `socket` about each order's key, `per_txn` at a time. The rows are those with even
 * numbers. */
#include <aftercommit.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "program.h"
#include "writer.h"

static ac_checker *checker;

static void make_checker(void) {
    ac_error error;
    must(
        ac_checker_new(&(ac_checker_options){.owner.address = option_text("socket", NULL)}, &checker, &error),
        &error);
}

static void open_checker(writer *self) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_checker);
    self->link = ac_alloc((size_t)self->per_txn, sizeof(ac_lookup));
}

static bool is_right(const ac_answer *answer, const char *key, size_t size) {
    if (key[strlen(key) - 1] % 2)
        return answer->presence == AC_ABSENT;
    const char *note = ac_answer_column(answer, "note");
    return answer->matches && note && strlen(note) == size && strncmp(note, key, strlen(key)) == 0;
}

static void ask(writer *self) {
    size_t count = (size_t)self->per_txn;
    const char *token = option_text("token", NULL);
    ac_lookup *lookups = self->link;
    for (size_t i = 0; i < count; i++)
        lookups[i] = (ac_lookup){self->orders[i].key, token};
    ac_answer *answers = ac_alloc(count, sizeof *answers);
    ac_error error;
    must(ac_check(checker, &(ac_entity){.name = "order"}, lookups, count, NULL, answers, &error), &error);
    for (size_t i = 0; i < count; i++) {
        if (!is_right(&answers[i], lookups[i].id, (size_t)option_int("note_size", 0)))
            die("the answer about %s is wrong", lookups[i].id);
        ac_answer_clear(&answers[i]);
    }
    free(answers);
}

static void close_checker(writer *self) {
    free(self->link);
}

const way check_way = {"check", open_checker, ask, close_checker};
