#include <stdio.h>

#include "cli/help.h"
#include "config/value.h"

static const char introduction[] =
    "# Settings\n\n"
    "<!-- Written by `aftercommit settings`. -->\n\n"
    "The key `relay.lease` is also the variable `AFTERCOMMIT_RELAY_LEASE` and the flag `--relay-lease`. "
    "Flags win "
    "over\nvariables, and variables over the YAML file that `AFTERCOMMIT_CONFIG` names, where a key may be "
    "dotted "
    "or nested.\nAn unknown name or a bad value stops the start.\n\n"
    "| Type | Written as |\n|---|---|\n"
    "| DURATION | `250ms`, `3s`, `5m`, `2h`, `7d` |\n"
    "| SIZE | `512`, `64KiB`, `1MB` |\n"
    "| LIST | `a,b`, or a YAML list; up to 1,000 elements |\n"
    "| PAIRS | `name=value;name=value`, or a YAML map; up to 1,000 pairs |\n"
    "| SECRET | The value, or a file that holds it under the same name with `_file` added. The file is read "
    "anew "
    "for each connection. |\n"
    "| MAP | Only in the file: names, each with the keys of its own table below |\n\n"
    "The file may be up to 1 MiB and 16 levels deep.\n";

static void print_cell(const char *text) {
    for (; *text; text++)
        printf("%s%c", *text == '|' ? "\\" : "", *text);
    printf(" | ");
}

static void print_group(const char *title, const setting_group *group) {
    printf("\n## %s\n\n| Key | Type | Default | Meaning |\n|---|---|---|---|\n", title);
    for (const setting *row = group->settings; row < group->settings + group->count; row++) {
        printf("| `%s` | ", row->key);
        print_cell(help_placeholder(row));
        print_cell(row->fallback ? row->fallback : row->required ? "required" : "");
        printf("%s |\n", row->help);
    }
    for (const setting *row = group->settings; row < group->settings + group->count; row++) {
        if (row->kind != SETTING_ITEMS)
            continue;
        char heading[SETTING_NAME_SIZE];
        (void)snprintf(heading, sizeof heading, "`%s.NAME`", row->key);
        print_group(heading, row->group);
    }
}

static int print_settings(const invocation *, ac_error *) {
    printf("%s", introduction);
    print_group("The sidecar", &config_group);
    return EXIT_OK;
}

const command settings_command = {
    .name = "settings",
    .summary = "List every setting, as Markdown.",
    .examples = "aftercommit settings | less",
    .run = print_settings,
};
