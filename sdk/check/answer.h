/* Deciding and holding the answers of existence checks. No I/O. */
#pragma once

#include "aftercommit/check.h"

/* What aftercommit.visible() said of a token. */
typedef enum { AC_TOKEN_FOREIGN, AC_TOKEN_AHEAD, AC_TOKEN_REACHED } ac_token_standing;

ac_presence ac_presence_of(ac_token_standing token, bool found);

/* The answer for a row that is present. It copies `columns`, leaving out those whose value is NULL. */
ac_answer ac_answer_present(ac_pairs columns, ac_pairs when);

void ac_answers_clear(ac_answer *answers, size_t count);
