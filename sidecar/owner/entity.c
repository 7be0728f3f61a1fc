#include "owner/entity.h"

#include <stdlib.h>

#include "config/list.h"

static const setting settings_of_entity[] = {
    {"table", SETTING_TEXT, offsetof(entity_settings, table), NULL,
     "The table or view, with or without its schema.", .required = true},
    {"id", SETTING_LIST, offsetof(entity_settings, id_columns), "id",
     .help = "The column or columns that identify a row."},
    {"columns", SETTING_LIST, offsetof(entity_settings, columns), NULL,
     .help = "The columns that callers may see and test."},
};

const setting_group entities_group = {settings_of_entity, AC_COUNT(settings_of_entity),
                                      sizeof(entity_settings)};

ac_status entity_prepare(const entity_settings *settings, entity *made, ac_error *error) {
    made->description = (ac_entity){.name = settings->name,
                                    .table = settings->table,
                                    .id_columns = setting_list_join(settings->id_columns),
                                    .columns = setting_list_join(settings->columns)};
    made->plan = NULL;
    return settings->table ? ac_check_plan_new(&made->description, &made->plan, error) : AC_OK;
}

void entity_clear(entity *self) {
    free((void *)self->description.id_columns);
    free((void *)self->description.columns);
    ac_check_plan_free(self->plan);
}
