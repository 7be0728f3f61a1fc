#include <stdio.h>
#include <string.h>

#include "cli/command.h"
#include "config/value.h"

/* The alternatives that a command's words start with, as in "list|show [ID]", with spaces between them. */
static void print_verbs(const command *which) {
    size_t size = which->words ? strcspn(which->words, " ") : 0;
    for (size_t i = 0; size && memchr(which->words, '|', size) && i < size; i++)
        putchar(which->words[i] == '|' ? ' ' : which->words[i]);
}

static void print_flags(const setting_group *group) {
    for (const setting *row = group->settings; row < group->settings + group->count; row++) {
        char flag[SETTING_NAME_SIZE];
        setting_flag(row, flag);
        if (row->kind != SETTING_ITEMS)
            printf(" %s", flag);
        if (row->kind == SETTING_SECRET)
            printf(" %s-file", flag);
    }
}

static void print_choices(const setting_group *group) {
    for (const setting *row = group->settings; row < group->settings + group->count; row++) {
        if (row->kind != SETTING_CHOICE)
            continue;
        char flag[SETTING_NAME_SIZE];
        setting_flag(row, flag);
        printf("    %s) words='", flag);
        for (const char *at = row->choices; *at; at++)
            putchar(*at == '|' ? ' ' : *at);
        printf("' ;;\n");
    }
}

/* A command's own flags are offered first; the settings once none of those fits. */
static void print_bash(void) {
    printf("_aftercommit() {\n    local word=${COMP_WORDS[COMP_CWORD]} words='' verbs='' flags=''\n"
           "    case ${COMP_WORDS[1]} in\n");
    for (const command *const *each = commands; *each; each++) {
        printf("    %s) verbs='", (*each)->name);
        print_verbs(*each);
        printf("' flags='--help");
        print_flags(&(*each)->options);
        printf("' ;;\n");
    }
    printf("    esac\n    case ${COMP_WORDS[COMP_CWORD - 1]} in\n");
    print_choices(&config_group);
    printf("    esac\n    if ((COMP_CWORD == 1)); then\n        words='--help --version");
    for (const command *const *each = commands; *each; each++)
        printf(" %s", (*each)->name);
    printf("'\n    elif [[ $word == -* ]]; then\n        words=$flags\n"
           "        [[ \" $flags\" == *\" $word\"* && $flags != --help ]] || words+='");
    print_flags(&config_group);
    printf("'\n    elif ((COMP_CWORD == 2)); then\n        words=$verbs\n    fi\n"
           "    COMPREPLY=($(compgen -W \"$words\" -- \"$word\"))\n}\ncomplete -o default -F _aftercommit "
           "aftercommit\n");
}

static void print_fish_text(const char *text) {
    printf(" -d '");
    for (; *text; text++)
        printf("%s%c", *text == '\'' || *text == '\\' ? "\\" : "", *text);
    printf("'\n");
}

static void print_fish_flags(const setting_group *group, const char *name) {
    for (const setting *row = group->settings; row < group->settings + group->count; row++) {
        char flag[SETTING_NAME_SIZE];
        setting_flag(row, flag);
        if (row->kind == SETTING_ITEMS)
            continue;
        printf("complete -c aftercommit -n '%s%s' -l %s%s",
               name ? "__fish_seen_subcommand_from " : "not __fish_use_subcommand", name ? name : "",
               flag + strlen("--"), row->kind == SETTING_BOOL ? "" : " -r");
        print_fish_text(row->help);
    }
}

static void print_fish(void) {
    for (const command *const *each = commands; *each; each++) {
        printf("complete -c aftercommit -n __fish_use_subcommand -f -a %s", (*each)->name);
        print_fish_text((*each)->summary);
        printf("complete -c aftercommit -n '__fish_seen_subcommand_from %s' -f -a '", (*each)->name);
        print_verbs(*each);
        printf("'\n");
        print_fish_flags(&(*each)->options, (*each)->name);
    }
    print_fish_flags(&config_group, NULL);
}

static int run(const invocation *call, ac_error *error) {
    const char *shell = call->words.count == 1 ? call->words.items[0] : "";
    if (strcmp(shell, "fish") == 0) {
        print_fish();
    } else if (strcmp(shell, "bash") == 0 || strcmp(shell, "zsh") == 0) {
        printf("%s", *shell == 'z' ? "autoload -U +X bashcompinit && bashcompinit\n" : "");
        print_bash();
    } else {
        ac_fail(error, AC_FATAL, "name the shell: bash, zsh or fish");
        return EXIT_USAGE;
    }
    return EXIT_OK;
}

const command completion_command = {
    .name = "completion",
    .words = "bash|zsh|fish",
    .summary = "Print a script that completes commands and flags in a shell.",
    .examples = "source <(aftercommit completion bash)\naftercommit completion fish | source",
    .run = run,
};
