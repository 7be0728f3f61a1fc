#include "check/plan.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static bool has_name(const ac_plan_names *names, const char *name) {
    for (size_t i = 0; i < names->count; i++)
        if (strcmp(names->items[i], name) == 0)
            return true;
    return false;
}

static ac_status add_name(ac_plan_names *names, const char *name, ac_error *error) {
    size_t size = strlen(name);
    if (size == 0 || size >= AC_PLAN_NAME_SIZE)
        return ac_fail(error, AC_FATAL, "the name \"%s\" must have 1 to %d bytes", name,
                       AC_PLAN_NAME_SIZE - 1);
    if (names->count == AC_PLAN_MAX_NAMES)
        return ac_fail(error, AC_FATAL, "an entity can have at most %d columns", AC_PLAN_MAX_NAMES);
    memcpy(names->items[names->count++], name, size + 1);
    return AC_OK;
}

static ac_status split_names(const char *list, const char *separator, ac_plan_names *names, ac_error *error) {
    char *copy = ac_strdup(list);
    ac_status status = AC_OK;
    for (char *rest = copy; rest && status == AC_OK;)
        status = add_name(names, ac_trim(strsep(&rest, separator)), error);
    free(copy);
    return status;
}

static void add_identifier(ac_buffer *sql, const char *name) {
    ac_buffer_add_text(sql, "\"");
    for (; *name; name++) {
        if (*name == '"')
            ac_buffer_add_text(sql, "\"");
        ac_buffer_add(sql, name, 1);
    }
    ac_buffer_add_text(sql, "\"");
}

/* Appends "from TABLE t where" and a condition on each id column, whose right side is `before`N`after`. */
static void add_source(ac_check_plan *plan, const ac_plan_names *table, const char *before,
                       const char *after) {
    for (size_t i = 0; i < table->count; i++) {
        ac_buffer_add_text(&plan->sql, i ? "." : " from ");
        add_identifier(&plan->sql, table->items[i]);
    }
    for (size_t i = 0; i < plan->id_columns.count; i++) {
        ac_buffer_add_text(&plan->sql, i ? " and t." : " t where t.");
        add_identifier(&plan->sql, plan->id_columns.items[i]);
        ac_buffer_printf(&plan->sql, " = %s%zu%s", before, i + 2, after);
    }
}

/* Whether the answers up to this one fit, and only then the values. */
static void add_values(ac_check_plan *plan) {
    ac_buffer fits = {0};
    ac_buffer_add_text(&fits, "sum(0::bigint");
    for (size_t i = 0; i < plan->columns.count; i++)
        ac_buffer_printf(&fits, " + coalesce(octet_length(r.c%zu), 0)", i);
    ac_buffer_printf(&fits, ") over (order by q.n rows unbounded preceding) <= %d", AC_PLAN_MAX_ANSWER_BYTES);
    ac_buffer_add_text(&plan->sql, plan->columns.count ? fits.data : "true");
    for (size_t i = 0; i < plan->columns.count; i++)
        ac_buffer_printf(&plan->sql, ", case when %s then r.c%zu end", fits.data, i);
    ac_buffer_free(&fits);
}

static void write_sql(ac_check_plan *plan, const ac_plan_names *table) {
    ac_buffer *sql = &plan->sql;
    /* Never run: it gives each parameter its column's type, so that any type of id uses its index. */
    ac_buffer_add_text(sql, "with aftercommit_id_types as (select");
    add_source(plan, table, "any($", ")");
    ac_buffer_add_text(sql, ") select aftercommit.visible(q.token), r.found, ");
    add_values(plan);
    ac_buffer_add_text(sql, " from unnest($1::text[]");
    for (size_t i = 0; i < plan->id_columns.count; i++)
        ac_buffer_printf(sql, ", $%zu", i + 2);
    ac_buffer_add_text(sql, ") with ordinality q(token");
    for (size_t i = 0; i < plan->id_columns.count; i++)
        ac_buffer_printf(sql, ", id%zu", i + 2);
    ac_buffer_add_text(sql, ", n) left join lateral (select true as found");
    for (size_t i = 0; i < plan->columns.count; i++) {
        ac_buffer_add_text(sql, ", t.");
        add_identifier(sql, plan->columns.items[i]);
        ac_buffer_printf(sql, "::text as c%zu", i);
    }
    add_source(plan, table, "q.id", "");
    ac_buffer_add_text(sql, " limit 1) r on true order by q.n");
}

static ac_status fill_plan(ac_check_plan *plan, const ac_entity *entity, ac_error *error) {
    if (!entity->table)
        return ac_fail(error, AC_FATAL, "a check on a database needs the entity's table");
    ac_plan_names table = {0};
    AC_TRY(split_names(entity->table, ".", &table, error));
    AC_TRY(split_names(entity->id_columns ? entity->id_columns : "id", ",", &plan->id_columns, error));
    if (entity->columns && *entity->columns)
        AC_TRY(split_names(entity->columns, ",", &plan->columns, error));
    for (size_t i = 0; i < entity->when.count; i++)
        if (!has_name(&plan->columns, entity->when.items[i].name))
            AC_TRY(add_name(&plan->columns, entity->when.items[i].name, error));
    write_sql(plan, &table);
    return AC_OK;
}

ac_status ac_check_plan_new(const ac_entity *entity, ac_check_plan **plan, ac_error *error) {
    *plan = ac_alloc(1, sizeof **plan);
    ac_status status = fill_plan(*plan, entity, error);
    if (status != AC_OK) {
        ac_check_plan_free(*plan);
        *plan = NULL;
    }
    return status;
}

void ac_check_plan_free(ac_check_plan *plan) {
    if (plan)
        ac_buffer_free(&plan->sql);
    free(plan);
}

bool ac_check_plan_has_column(const ac_check_plan *plan, const char *name) {
    return has_name(&plan->columns, name);
}

static void add_element(ac_buffer *array, const char *text) {
    ac_buffer_add_text(array, array->size > 1 ? ",\"" : "\"");
    while (*text) {
        size_t plain = strcspn(text, "\"\\");
        ac_buffer_add(array, text, plain);
        text += plain;
        if (*text)
            ac_buffer_printf(array, "\\%c", *text++);
    }
    ac_buffer_add_text(array, "\"");
}

static ac_status add_composite(const char *id, size_t width, ac_buffer *arrays, ac_error *error) {
    json_t *parts = json_loads(id, 0, NULL);
    bool fits = json_array_size(parts) == width;
    for (size_t i = 0; fits && i < width; i++) {
        const json_t *part = json_array_get(parts, i);
        char *digits = json_is_integer(part) ? json_dumps(part, JSON_ENCODE_ANY) : NULL;
        const char *text = digits ? digits : json_string_value(part);
        fits = text != NULL;
        if (fits)
            add_element(&arrays[i], text);
        free(digits);
    }
    json_decref(parts);
    if (fits)
        return AC_OK;
    ac_fail(error, AC_REJECT, "the id is not a JSON array of %zu strings or integers", width);
    return ac_hint(error, "write the id of an entity with several id columns like [\"eu\", 42]");
}

ac_status ac_check_plan_ids(const ac_check_plan *plan, const ac_lookup *lookups, size_t count,
                            ac_buffer *arrays, ac_error *error) {
    size_t width = plan->id_columns.count;
    for (size_t i = 0; i < width; i++)
        ac_buffer_add_text(&arrays[i], "{");
    for (size_t i = 0; i < count; i++) {
        if (width == 1)
            add_element(arrays, lookups[i].id);
        else
            AC_TRY(add_composite(lookups[i].id, width, arrays, error));
    }
    for (size_t i = 0; i < width; i++)
        ac_buffer_add_text(&arrays[i], "}");
    return AC_OK;
}
