/* The entities that a service lets others ask about. No I/O. */
#pragma once

#include "check/plan.h"
#include "config/config.h"

/* An item of `entities`. */
typedef struct {
    const char *name;
    const char *table;
    setting_list id_columns;
    setting_list columns;
} entity_settings;

typedef struct {
    ac_entity description;
    ac_check_plan *plan;
} entity;

/* Free `*made` with entity_clear() whatever the outcome. */
AC_MUST_USE ac_status entity_prepare(const entity_settings *settings, entity *made, ac_error *error);
void entity_clear(entity *self);
