/* A loop nest in LLVM's IR. For a layer normalization it is:
 *
 *   for each row:
 *     mean = the mean of x[column]
 *     variance = the mean of (x[column] - mean)^2
 *     for each column: output[column] = (x[column] - mean) * rsqrt(variance + epsilon) ...
 *
 * Each loop over the columns is written twice: on vectors, and then on the elements that are left.
 * LLVM's vectorizer would not reorder a sum. */
#ifndef CODEGEN_H
#define CODEGEN_H

#include <llvm-c/Core.h>

#include "nest.h"

/* Adds a nest_function with the nest's name. */
void codegen_add_nest(LLVMModuleRef module, const loop_nest *nest);

#endif
