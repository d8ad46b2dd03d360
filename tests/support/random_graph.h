/* Random models in the text format, about half of them damaged.
 *
 * Whether one runs never depends on the data that it is fed. Every tensor that passes from one part
 * to the next is a 2 by 2 matrix, variables are set before they are read, both branches of an If
 * are taken, and loops go round twice. The placeholder RANDOM_GRAPH_SCALAR is to be fed a scalar,
 * and any other a matrix. */
#ifndef OPYARD_TESTS_SUPPORT_RANDOM_GRAPH_H
#define OPYARD_TESTS_SUPPORT_RANDOM_GRAPH_H

#include "core/text.h"

#define RANDOM_GRAPH_SCALAR "i"

/* Defines the ops that stand for a program's own. Call it once. */
void random_graph_register_ops(void);

/* Appends a GraphDef. */
void random_graph_write(uint64_t seed, text *out);
/* Appends a SavedModel with the tag "serve", the signature "serving_default" and no files. */
void random_graph_write_saved_model(uint64_t seed, text *out);

#endif
