/* The two things that katago_net does. */
#ifndef KATAGO_PROGRAM_H
#define KATAGO_PROGRAM_H

#include <katago.h>

struct position_files {
    const char *spatial, *global, *metadata;
};

void print_positions(const katago_model *model, const struct position_files *files, bool f16);
/* Gives the exit status. */
int print_speeds(const katago_model *model, bool only_f16, bool as_json);

/* Ends the program with the library's text, unless the status is PK_OK. */
void check_katago(pk_status status);

#endif
