#include "check/wire.h"

#include <stdlib.h>

#include "check/answer.h"
#include "grpc/message.h"

static const Aftercommit__V1__Presence presences[] = {
    [AC_UNKNOWN] = AFTERCOMMIT__V1__PRESENCE__PRESENCE_UNKNOWN,
    [AC_PRESENT] = AFTERCOMMIT__V1__PRESENCE__PRESENCE_PRESENT,
    [AC_NOT_YET] = AFTERCOMMIT__V1__PRESENCE__PRESENCE_NOT_YET,
    [AC_ABSENT] = AFTERCOMMIT__V1__PRESENCE__PRESENCE_ABSENT,
};

Aftercommit__V1__Answer *ac_answer_to_wire(const ac_answer *answer) {
    Aftercommit__V1__Answer *wire = ac_message_new(&aftercommit__v1__answer__descriptor);
    wire->presence = presences[answer->presence];
    wire->matches = answer->matches;
    wire->n_columns = answer->columns.count;
    wire->columns = ac_alloc(wire->n_columns, sizeof *wire->columns);
    for (size_t i = 0; i < wire->n_columns; i++) {
        wire->columns[i] = ac_message_new(&aftercommit__v1__answer__columns_entry__descriptor);
        wire->columns[i]->key = ac_strdup(answer->columns.items[i].name);
        wire->columns[i]->value = ac_strdup(answer->columns.items[i].value);
    }
    return wire;
}

ac_answer ac_answer_from_wire(const Aftercommit__V1__Answer *wire) {
    ac_answer answer = {0};
    for (size_t i = 0; i < AC_COUNT(presences); i++)
        if (presences[i] == wire->presence)
            answer.presence = (ac_presence)i;
    if (answer.presence != AC_PRESENT)
        return answer;
    ac_pair *columns = ac_alloc(wire->n_columns, sizeof *columns);
    for (size_t i = 0; i < wire->n_columns; i++)
        columns[i] = (ac_pair){wire->columns[i]->key, wire->columns[i]->value};
    answer = ac_answer_present((ac_pairs){columns, wire->n_columns}, (ac_pairs){0});
    answer.matches = wire->matches;
    free(columns);
    return answer;
}
