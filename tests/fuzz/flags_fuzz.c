/* Flags and variables: each line is one, and a variable if it starts with a capital. */
#include <ctype.h>

#include "config/load.h"
#include "fuzz.h"

enum { MAX_WORDS = 16 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const setting_group no_options = {0};
    setting_store store = {0};
    char *variables[MAX_WORDS + 1] = {0};
    char *flags[MAX_WORDS + 1] = {0};
    size_t variable_count = 0;
    size_t flag_count = 0;
    bool names_a_file = false; /* The fuzzer must not choose one to read. */
    for (ac_bytes rest = {data, size}; rest.size && variable_count + flag_count < MAX_WORDS;) {
        char *line = setting_store_keep(&store, next_line(&rest));
        names_a_file |= strcasestr(line, "config") != NULL;
        if (isupper((unsigned char)*line))
            variables[variable_count++] = setting_store_keep(&store, ac_format("AFTERCOMMIT_%s", line));
        else
            flags[flag_count++] = line;
    }
    config settings;
    ac_error error;
    if (!names_a_file)
        accepted(
            config_load(&store, flags, variables, &settings, &(command_line){.group = &no_options}, &error),
            &error);
    setting_store_free(&store);
    return 0;
}
