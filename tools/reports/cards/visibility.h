/* The variables that keep cards or drivers from a program. */
#ifndef PORTBENCH_CARDS_VISIBILITY_H
#define PORTBENCH_CARDS_VISIBILITY_H

struct visibility_variable {
    const char *name;
    unsigned vendor_id;   /* whose cards it hides; 0 for anyone's */
    const char *backends; /* from which */
};

/* The likeliest to be the cause come first. The last has no name. */
extern const struct visibility_variable visibility_variables[];

#endif
