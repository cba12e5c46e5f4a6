#include "portbench.h"
int command_compare(const struct arguments *arguments)
{
    (void)arguments;
    return EXIT_USAGE;
}
