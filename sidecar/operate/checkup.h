/* What the parts of the doctor share. */
#pragma once

#include "operate/session.h"

typedef struct {
    session *database;
    json_t *checks;
    json_t *facts; /* From op_doctor(); NULL if the database did not give them. */
} checkup;

typedef enum { CHECK_OK, CHECK_WARNING, CHECK_FAILED } check_result;

AC_PRINTF(3) void checkup_pass(checkup *self, const char *name, const char *format, ...);
/* `finding` holds the message and, as its hint, the fix; `usual_fix` stands in for an empty one. */
void checkup_note(checkup *self, const char *name, check_result result, const ac_error *finding,
                  const char *usual_fix);

/* Checks the brokers and the topics. */
void checkup_kafka(checkup *self, bool with_canary);

/* What the names of this service's cursor and canary topics start with, followed by `rest`. To be freed. */
char *checkup_own_topic(const config *settings, const char *rest);
