#include "cli/help.h"

#include <stdio.h>
#include <string.h>

#include "config/value.h"

const char help_exit_codes[] =
    "0 done, 1 failed, 2 bad usage, 3 the answer is no (stalled, timed out, not found).";

const char *help_placeholder(const setting *row) {
    static const char *const names[] = {
        [SETTING_TEXT] = "TEXT",  [SETTING_SECRET] = "SECRET", [SETTING_BOOL] = "true|false",
        [SETTING_INT] = "NUMBER", [SETTING_SIZE] = "SIZE",     [SETTING_DURATION] = "DURATION",
        [SETTING_LIST] = "LIST",  [SETTING_PAIRS] = "PAIRS",   [SETTING_ITEMS] = "MAP"};
    return row->kind == SETTING_CHOICE ? row->choices : names[row->kind];
}

void help_print_program(void) {
    printf("Aftercommit, a transactional outbox for PostgreSQL and Kafka.\n\n"
           "Usage: aftercommit COMMAND [FLAG...]\n\nCommands:\n");
    for (const command *const *each = commands; *each; each++)
        printf("  %-11s %s\n", (*each)->name, (*each)->summary);
    printf("\nExit codes: %s\n", help_exit_codes);
    printf(
        "\n`aftercommit COMMAND --help` explains a command; `aftercommit --version` prints the version.\n");
}

static void print_flag(const setting *row) {
    char flag[SETTING_NAME_SIZE];
    setting_flag(row, flag);
    bool bare = row->kind == SETTING_BOOL;
    printf("  %s%s%s\n      %s", flag, bare ? "" : " ", bare ? "" : help_placeholder(row), row->help);
    if (row->fallback && row->kind != SETTING_BOOL)
        printf(" Default: %s.", row->fallback);
    printf("\n");
}

void help_print_command(const command *which) {
    printf("%s\n\nUsage: aftercommit %s %s%s[FLAG...]\n\nFlags:\n", which->summary, which->name,
           which->words ? which->words : "", which->words ? " " : "");
    for (size_t i = 0; i < which->options.count; i++)
        print_flag(&which->options.settings[i]);
    for (const setting *row = config_group.settings; row < config_group.settings + config_group.count; row++)
        if (row->required && which->needs && strstr(which->needs, row->key))
            print_flag(row);
    printf("  Any setting is a flag too, or an AFTERCOMMIT_ variable; `aftercommit settings` lists them.\n"
           "\nExamples:\n");
    for (const char *line = which->examples; *line; line += *line == '\n') {
        int size = (int)strcspn(line, "\n");
        printf("  %.*s\n", size, line);
        line += size;
    }
}
