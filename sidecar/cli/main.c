#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/help.h"
#include "cli/logging.h"
#include "config/load.h"

static bool asks_for_help(char **arguments) {
    for (; *arguments && strcmp(*arguments, "--") != 0; arguments++)
        if (strcmp(*arguments, "--help") == 0 || strcmp(*arguments, "-h") == 0)
            return true;
    return false;
}

static const command *find_command(const char *name) {
    const command *const *each = commands;
    while (*each && strcmp((*each)->name, name) != 0)
        each++;
    return *each;
}

static int invoke(const command *which, char **arguments, setting_store *store, ac_error *error) {
    config settings;
    command_line line = {.group = &which->options};
    if (config_load(store, arguments, environ, &settings, &line, error) != AC_OK ||
        config_require(&settings, which->needs ? which->needs : "", error) != AC_OK)
        return EXIT_USAGE;
    if (line.words.count && !which->words) {
        ac_fail(error, AC_FATAL, "`aftercommit %s` takes only flags", which->name);
        return EXIT_USAGE;
    }
    logging_start(&settings);
    return which->run(&(invocation){&settings, line.options, line.words}, error);
}

static int dispatch(char **arguments, setting_store *store, ac_error *error) {
    const char *name = *arguments ? *arguments++ : "help";
    if (strcmp(name, "--version") == 0) {
        printf("aftercommit %s\n", AFTERCOMMIT_VERSION);
        return EXIT_OK;
    }
    bool help = strcmp(name, "help") == 0 || strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0;
    const command *which = find_command(help && *arguments ? *arguments : name);
    if (which && !help && !asks_for_help(arguments))
        return invoke(which, arguments, store, error);
    if (which) {
        help_print_command(which);
    } else if (help) {
        help_print_program();
    } else {
        ac_fail(error, AC_FATAL, "unknown command \"%.*s\"", (int)strcspn(name, "="), name);
        ac_hint(error, "the command comes first; `aftercommit --help` lists them");
        return EXIT_USAGE;
    }
    return EXIT_OK;
}

int main(int count, char **arguments) {
    /* librdkafka allocates a dozen small blocks per record, and merging glibc's fast bins costs more than
     * they save. */
    mallopt(M_MXFAST, 0);
    /* By default there are eight heaps for each core, and each keeps what its threads once needed. */
    mallopt(M_ARENA_MAX, 2);
    (void)count;
    (void)signal(SIGPIPE, SIG_IGN);
    setting_store store = {0};
    ac_error error = {0};
    int code = dispatch(arguments + 1, &store, &error);
    if (code != EXIT_OK && *error.message)
        (void)fprintf(stderr, "aftercommit: %s\n", error.message);
    if (code != EXIT_OK && *error.hint)
        (void)fprintf(stderr, "hint: %s\n", error.hint);
    setting_store_free(&store);
    return fflush(stdout) == 0 ? code : EXIT_FAILED;
}
