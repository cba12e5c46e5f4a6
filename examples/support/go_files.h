/* What go_tower --save writes: a .npy file for each array of the model, and for one batch. */
#ifndef EXAMPLES_GO_FILES_H
#define EXAMPLES_GO_FILES_H

#include "go_model.h"

struct go_files;

/* Creates the folder if need be, and fails now if a file in it cannot be written. */
struct go_files *go_files_prepare(const char *folder, struct go_model *model);
/* Writes them all, and frees `files`. */
void go_files_write(struct go_files *files, struct array input, struct array output);

#endif
