#include "config/load.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "config/yaml.h"
#include "kafka/client.h"
#include "oauth/token.h"

static const char variable_prefix[] = "AFTERCOMMIT_";

static ac_status suggest(const char *key, void (*spell)(const setting *, char *), ac_error *error) {
    char spelling[SETTING_NAME_SIZE];
    spell(&(setting){.key = key}, spelling);
    return ac_hint(error, "did you mean %s?", spelling);
}

/* Kubernetes makes such variables for any Service whose name starts with "aftercommit"; tests have their own.
 */
static bool is_someone_elses(const char *name) {
    return strstr(name, "_SERVICE_") || strstr(name, "_PORT") || strstr(name, "AFTERCOMMIT_TEST_");
}

static ac_status read_variables(setting_store *store, char **environment, config *settings, ac_error *error) {
    bool *seen = setting_store_keep(store, ac_alloc(config_group.count, sizeof(bool)));
    for (; *environment; environment++) {
        const char *value = strchr(*environment, '=');
        if (strncmp(*environment, variable_prefix, strlen(variable_prefix)) != 0 || !value || !value[1])
            continue;
        const char *name = setting_store_keep(store, ac_copy(*environment, value - *environment));
        const char *key = name + strlen(variable_prefix);
        setting_slot slot = setting_find(&config_group, settings, key);
        if (!slot.row && is_someone_elses(name))
            continue;
        if (!slot.row) {
            char close[SETTING_NAME_SIZE];
            setting_fail_unknown("variable", name, error);
            return setting_suggest(&config_group, key, close) ? suggest(close, setting_variable, error)
                                                              : AC_FATAL;
        }
        if (seen[slot.row - config_group.settings])
            return ac_fail(error, AC_FATAL, "%s: another variable sets \"%s\" too", name, slot.row->key);
        seen[slot.row - config_group.settings] = true;
        if (setting_assign(store, slot, value + 1, error) != AC_OK)
            return ac_wrap(error, "%s", name);
    }
    return AC_OK;
}

/* Reads the flag at **arguments, and steps over its value. */
static ac_status read_flag(setting_store *store, char ***arguments, config *settings, command_line *line,
                           bool conceal, ac_error *error) {
    char *flag = **arguments;
    size_t size = strcspn(flag, "=");
    const char *name = setting_store_keep(store, ac_copy(flag, size));
    const char *key = name + strspn(name, "-");
    setting_slot slot = setting_find(line->group, line->options, key);
    if (!slot.row)
        slot = setting_find(&config_group, settings, key);
    if (!slot.row) {
        char close[SETTING_NAME_SIZE];
        setting_fail_unknown("flag", name, error);
        bool found = setting_suggest(line->group, key, close) || setting_suggest(&config_group, key, close);
        return found ? suggest(close, setting_flag, error) : AC_FATAL;
    }
    char yes[] = "true";
    char *value = flag[size] ? flag + size + 1 : slot.row->kind == SETTING_BOOL ? yes : *++*arguments;
    if (!value)
        return ac_fail(error, AC_FATAL, "%s needs a value", name);
    if (setting_assign(store, slot, value, error) != AC_OK)
        return ac_wrap(error, "%s", name);
    if (conceal && (slot.row->kind == SETTING_PAIRS || (slot.row->kind == SETTING_SECRET && !slot.is_file)))
        memset(value, 'x', strlen(value));
    return AC_OK;
}

static ac_status read_flags(setting_store *store, char **arguments, config *settings, command_line *line,
                            bool conceal, ac_error *error) {
    for (bool flags_over = false; *arguments; arguments++) {
        if (!flags_over && strcmp(*arguments, "--") == 0)
            flags_over = true;
        else if (!flags_over && (*arguments)[0] == '-' && (*arguments)[1])
            AC_TRY(read_flag(store, &arguments, settings, line, conceal, error));
        else
            AC_TRY(setting_add_element(store, &line->words, *arguments, error));
    }
    return AC_OK;
}

static ac_status read_file(setting_store *store, const char *path, config *settings, ac_error *error) {
    ac_buffer text = {0};
    ac_status status = ac_file_read(path, &text, error);
    if (status == AC_OK)
        status =
            settings_from_yaml(store, &config_group, settings, path, (ac_bytes){text.data, text.size}, error);
    ac_buffer_free(&text);
    if (status == AC_OK && settings->config_path)
        return ac_fail(error, AC_FATAL, "%s: a config file cannot name another with \"config\"", path);
    return status;
}

static ac_status read_layers(setting_store *store, const char *path, char **arguments, char **environment,
                             config *settings, command_line *line, bool conceal, ac_error *error) {
    *settings = (config){0};
    line->words = (setting_list){0};
    line->options = setting_store_keep(store, ac_alloc(1, AC_MAX(line->group->struct_size, 1)));
    setting_apply_defaults(store, &config_group, settings);
    setting_apply_defaults(store, line->group, line->options);
    if (path)
        AC_TRY(read_file(store, path, settings, error));
    AC_TRY(read_variables(store, environment, settings, error));
    return read_flags(store, arguments, settings, line, conceal, error);
}

ac_status config_load(setting_store *store, char **arguments, char **environment, config *settings,
                      command_line *line, ac_error *error) {
    /* The first pass only finds out which file lies beneath the variables and flags. */
    AC_TRY(read_layers(store, NULL, arguments, environment, settings, line, false, error));
    AC_TRY(read_layers(store, settings->config_path, arguments, environment, settings, line, true, error));
    AC_TRY(ac_kafka_check_brokers(settings->kafka_brokers, error));
    return oauth_check_settings(settings, error);
}

ac_status config_require(const config *settings, const char *keys, ac_error *error) {
    for (const setting *row = config_group.settings; row < config_group.settings + config_group.count;
         row++) {
        if (!row->required || !strstr(keys, row->key) || setting_is_set(row, settings))
            continue;
        char variable[SETTING_NAME_SIZE];
        char flag[SETTING_NAME_SIZE];
        setting_variable(row, variable);
        setting_flag(row, flag);
        ac_fail(error, AC_FATAL, "%s is not set", variable);
        return ac_hint(error, "set it, pass %s, or put \"%s\" in the config file. %s", flag, row->key,
                       row->help);
    }
    return AC_OK;
}
