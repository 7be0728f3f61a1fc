/* The trailers with which the Outbox service describes a failed call. */
#pragma once

#define AC_TRAILER_OUTCOME "aftercommit-outcome"
#define AC_TRAILER_SQLSTATE "aftercommit-sqlstate"
#define AC_TRAILER_CONSTRAINT "aftercommit-constraint"
#define AC_TRAILER_STATEMENT "aftercommit-statement"
#define AC_TRAILER_ITEM "aftercommit-item"

#define AC_OUTCOME_NOT_COMMITTED "not-committed"
#define AC_OUTCOME_UNKNOWN "unknown"

/* What joins a status message and its hint. */
#define AC_HINT_MARK "\nhint: "
