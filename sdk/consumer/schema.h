/* The inbox's tables and functions, from sql/. */
#pragma once

#include "pg/migrate.h"

extern const ac_pg_schema ac_inbox_schema;
