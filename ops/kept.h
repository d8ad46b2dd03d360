/* A library that keeps the kernels of some ops only: those that the build option OPYARD_OPS lists,
 * or in libopyard_graph those of cmake/GraphLibrary.cmake. Every op keeps its shape function.
 *
 * KEPT_OP("Relu") is a constant. A table holds `KEPT_OP(name) ? code : NULL`, so nothing refers to
 * the code of the other ops, and the linker drops it. cmake/KeptOps.cmake writes the list.
 * KEPT_ENGINE does the same for the engines, which it finds by looking for `engines->NAME` and
 * `kernel_engines(context)->NAME` in the kept ops' files. So call an engine in one of those ways.
 */
#ifndef OPYARD_OPS_KEPT_H
#define OPYARD_OPS_KEPT_H

#ifdef OPYARD_KEEPS_SOME_OPS
#include <kept_ops_list.h>
#else
#define KEPT_OP(name) 1
#define KEPT_ENGINE(name) 1
#endif

#endif
