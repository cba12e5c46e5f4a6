/* The table of options, for the parser, the help, the man page and shell completion. */
#ifndef PORTBENCH_OPTIONS_H
#define PORTBENCH_OPTIONS_H

#include "portbench.h"

struct option_text {
    const char *name;
    const char *value; /* NULL for a flag */
    const char *help;
    char letter;
};
extern const struct option_text options[OPTION_COUNT];

/* Those that all commands take come before this one. */
#define FIRST_OWN_OPTION OPTION_CASE

bool command_takes(const struct command *command, enum option_id option);
const char *option_help(const struct command *command, enum option_id option);

/* Both lists end with a NULL name. */
struct term {
    const char *name, *meaning;
};
extern const struct term variables[], exit_statuses[];

#define PORTBENCH_PURPOSE "portkern's Vulkan, CUDA, OpenCL and CPU backends on this machine"

#endif
