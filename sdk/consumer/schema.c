#include "consumer/schema.h"

extern const ac_embedded ac_inbox_sql[];

const ac_pg_schema ac_inbox_schema = {"inbox", ac_inbox_sql};
