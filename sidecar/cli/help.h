/* The text of --help. */
#pragma once

#include "cli/command.h"

extern const char help_exit_codes[];

void help_print_program(void);
void help_print_command(const command *which);
/* What stands for a setting's value in help, such as "DURATION". */
const char *help_placeholder(const setting *row);
