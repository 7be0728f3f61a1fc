/* Answers as the gRPC API carries them. No I/O. */
#pragma once

#include "aftercommit/check.h"
#include "aftercommit/v1/owner.pb-c.h"

#define AC_CHECK_METHOD "/aftercommit.v1.Owner/Check"

/* A copy, for ac_message_free(). */
Aftercommit__V1__Answer *ac_answer_to_wire(const ac_answer *answer);
/* A presence that this version does not know is AC_UNKNOWN. */
ac_answer ac_answer_from_wire(const Aftercommit__V1__Answer *wire);
