#include "cli/command.h"

#define COMMAND(name) extern const command name##_command;
#include "all_commands.def"
#undef COMMAND

const command *const commands[] = {
#define COMMAND(name) &name##_command,
#include "all_commands.def"
    NULL};
