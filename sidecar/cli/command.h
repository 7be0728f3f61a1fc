/* A command of the program. cli/commands/NAME.c defines `const command NAME_command`. */
#pragma once

#include "config/config.h"

/* Exit codes. */
enum {
    EXIT_OK = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_UNMET = 3, /* It ran, and the answer is no: stalled, not drained, not found. */
};

typedef struct {
    const config *settings;
    const void *options; /* The struct of the command's `options`. */
    setting_list words;  /* What is left of the command line. */
} invocation;

typedef struct {
    const char *name;
    const char *words; /* How the rest of the command line looks, such as "TABLE"; NULL if it takes none. */
    const char *summary;
    const char *examples;  /* Lines of shell. */
    setting_group options; /* Flags of this command alone; they have no variable or file key. */
    const char *needs;     /* The required settings that it uses, separated by spaces. */
    /* Returns the exit code. Unless that is 0, a message left in `error` is printed. */
    int (*run)(const invocation *call, ac_error *error);
} command;

/* Ends with NULL. */
extern const command *const commands[];
