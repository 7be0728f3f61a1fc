#include <stdio.h>
#include <string.h>

#include "cli/help.h"
#include "config/value.h"

/* Writes text so that roff takes none of it for a request, and a line feed. */
static void print_text(const char *text) {
    printf("\\&");
    for (; *text; text++) {
        const char *escape = *text == '\\'   ? "\\e"
                             : *text == '-'  ? "\\-"
                             : *text == '\'' ? "\\(aq"
                             : *text == '`'  ? "\\(ga"
                             : *text == '\n' ? "\n\\&"
                                             : NULL;
        printf("%.*s", escape ? (int)strlen(escape) : 1, escape ? escape : text);
    }
    printf("\n");
}

static void print_row(const char *name, const setting *row) {
    printf(".TP\n.B ");
    char heading[4 * SETTING_NAME_SIZE];
    (void)snprintf(heading, sizeof heading, "%s %s", name,
                   row->kind == SETTING_BOOL ? "" : help_placeholder(row));
    print_text(heading);
    print_text(row->help);
    if (row->fallback) {
        printf("Default:\n");
        print_text(row->fallback);
    }
}

static void print_command(const command *which) {
    printf(".SS aftercommit %s ", which->name);
    print_text(which->words ? which->words : "");
    print_text(which->summary);
    for (size_t i = 0; i < which->options.count; i++) {
        char flag[SETTING_NAME_SIZE];
        setting_flag(&which->options.settings[i], flag);
        print_row(flag, &which->options.settings[i]);
    }
    printf(".PP\n.RS\n.nf\n");
    print_text(which->examples);
    printf(".fi\n.RE\n");
}

static void print_settings(const setting_group *group, const char *parent) {
    for (const setting *row = group->settings; row < group->settings + group->count; row++) {
        char name[2 * SETTING_NAME_SIZE];
        (void)snprintf(name, sizeof name, "%s%s%s", parent ? parent : "", parent ? ".NAME." : "", row->key);
        print_row(name, row);
        if (row->kind == SETTING_ITEMS)
            print_settings(row->group, name);
    }
}

static int run(const invocation *, ac_error *) {
    printf(".TH AFTERCOMMIT 1 \"\" \"Aftercommit %s\"\n.nh\n.ad l\n.SH NAME\n"
           "aftercommit \\- a transactional outbox for PostgreSQL and Kafka\n"
           ".SH SYNOPSIS\n.B aftercommit\n.I COMMAND\n.RI [ FLAG ...]\n.SH COMMANDS\n",
           AFTERCOMMIT_VERSION);
    for (const command *const *each = commands; *each; each++)
        print_command(*each);
    printf(".SH SETTINGS\n");
    print_text(
        "The key relay.lease is also the variable AFTERCOMMIT_RELAY_LEASE and the flag --relay-lease. Flags "
        "win over variables, and variables over the YAML file that AFTERCOMMIT_CONFIG names. A secret also "
        "has a form with _file added. A map can only be in the file.");
    print_settings(&config_group, NULL);
    printf(".SH EXIT STATUS\n");
    print_text(help_exit_codes);
    return EXIT_OK;
}

const command manual_command = {
    .name = "manual",
    .summary = "Print the manual page.",
    .examples = "aftercommit manual | man -l -",
    .run = run,
};
