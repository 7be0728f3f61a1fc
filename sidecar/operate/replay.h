/* Publishing retained events again, in their order and under their ids. */
#pragma once

#include "operate/filter.h"
#include "operate/session.h"

typedef struct {
    event_filter filter;
    bool rerun;            /* Consumers run the events again, instead of skipping those that they know. */
    const char *continued; /* The id of an interrupted replay, which stands for the two above. */
    int64_t per_second;
} replay_request;

AC_MUST_USE ac_status operate_replay(session *self, const replay_request *request, json_t **answer,
                                     ac_error *error);
