/* Snappy, the one compression that the blocks of a sorted table can have. */
#ifndef OPYARD_MODEL_CHECKPOINT_SNAPPY_H
#define OPYARD_MODEL_CHECKPOINT_SNAPPY_H

#include "proto/wire.h"

/* Expands a block into `memory`. False if it is malformed, or if `memory` has failed. */
bool snappy_expand(proto_reader compressed, arena *memory, proto_reader *out);

#endif
