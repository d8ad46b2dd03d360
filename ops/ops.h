/* The standard ops' definitions, by family. */
#ifndef OPYARD_OPS_OPS_H
#define OPYARD_OPS_OPS_H

#include "registry/registry.h"

extern const op_table control_ops;

#endif
