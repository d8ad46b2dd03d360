/* The standard ops' definitions, by family. */
#ifndef OPYARD_OPS_OPS_H
#define OPYARD_OPS_OPS_H

#include "registry/registry.h"

extern const op_table array_ops;
extern const op_table control_ops;
extern const op_table elementwise_ops;
extern const op_table image_ops;
extern const op_table matrix_ops;
extern const op_table reduction_ops;

#endif
