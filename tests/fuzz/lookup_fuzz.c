/* An existence check's names and ids. The lines are the table, the id columns, the columns and an id. */
#include "check/plan.h"
#include "fuzz.h"

/* Whatever the user's text is, it must not end the quotes around it. */
static bool has_balanced_quotes(const char *text, bool backslash_escapes) {
    bool inside = false;
    for (; *text; text++) {
        inside ^= *text == '"';
        text += backslash_escapes && text[0] == '\\' && text[1];
    }
    return !inside;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    ac_bytes rest = {data, size};
    char *lines[4];
    for (size_t i = 0; i < AC_COUNT(lines); i++)
        lines[i] = next_line(&rest);
    ac_check_plan *plan;
    ac_error error;
    ac_entity entity = {.table = lines[0], .id_columns = lines[1], .columns = lines[2]};
    if (accepted(ac_check_plan_new(&entity, &plan, &error), &error)) {
        MUST(has_balanced_quotes(plan->sql.data, false));
        ac_buffer arrays[AC_PLAN_MAX_NAMES] = {0};
        bool valid =
            accepted(ac_check_plan_ids(plan, &(ac_lookup){.id = lines[3]}, 1, arrays, &error), &error);
        for (size_t i = 0; i < plan->id_columns.count; i++) {
            MUST(!valid || has_balanced_quotes(arrays[i].data, true));
            ac_buffer_free(&arrays[i]);
        }
        ac_check_plan_free(plan);
    }
    for (size_t i = 0; i < AC_COUNT(lines); i++)
        free(lines[i]);
    return 0;
}
