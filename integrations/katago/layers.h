/* The layers of a network, as calls of portkern's. */
#ifndef KATAGO_LAYERS_H
#define KATAGO_LAYERS_H

#include "walk.h"

/* All of them, from the inputs' slots to SLOT_OUTPUTS. */
struct outputs katago_walk_layers(struct walk *w);

/* Only the attention of one block, on whatever the buffers hold. */
void katago_walk_attention(struct walk *w, const struct attention *a);

#endif
