/* A consumer's options, checked, with the defaults filled in and the lists split. */
#pragma once

#include "aftercommit/consumer.h"
#include "base/error.h"

typedef struct {
    char **at;
    size_t count;
} ac_names;

typedef struct {
    ac_consumer_options options;
    ac_names topics;
    ac_names types;
    bool checks;
} ac_plan;

/* Free the plan whatever the outcome. Handlers are the caller's to check. */
AC_MUST_USE ac_status ac_plan_init(ac_plan *plan, const ac_consumer_options *options, ac_error *error);
void ac_plan_free(ac_plan *plan);

bool ac_plan_wants_type(const ac_plan *plan, const char *type);
/* The id of the row that the event is about, or NULL if it has none that is text. */
const char *ac_plan_row_id(const ac_plan *plan, const ac_event *event);
