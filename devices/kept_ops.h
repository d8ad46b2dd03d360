/* Defining a table of kernels so that the build option OPYARD_OPS can leave rows out.
 *
 * In such a build, a table is filled at start-up by a function that copies the rows to keep. The
 * compiler unrolls it and folds it down to those rows' constants. Then nothing refers to the other
 * rows' code, and the linker drops it. Without optimization the code stays, unregistered. */
#ifndef OPYARD_DEVICES_KEPT_OPS_H
#define OPYARD_DEVICES_KEPT_OPS_H

#include "registry/kernel_def.h"

_Static_assert(sizeof(kernel_code) == 9 * sizeof(void *), "kept_ops_copy_row lacks a member");

#ifndef OPYARD_KEEPS_SOME_OPS

static inline bool kept_ops_include(const char *op UNUSED) { return true; }

#define KERNEL_TABLE(name, rows) const kernel_table name = {rows, COUNT_OF(rows), NULL}

#else

#include <kept_ops_list.h>

static ALWAYS_INLINE bool kept_ops_include(const char *op) { return KEPT_OP(op); }

/* Member by member: a copy of a whole struct would still read, and so keep, the whole array. */
static ALWAYS_INLINE void kept_ops_copy_row(kernel_row *to, const kernel_row *from) {
#define COPY(member) to->member = from->member
  COPY(op);
#pragma GCC unroll 8
  for (size_t i = 0; i < COUNT_OF(to->constraints); i++) {
    COPY(constraints[i].attr);
    COPY(constraints[i].types);
  }
#pragma GCC unroll 8
  for (size_t i = 0; i < COUNT_OF(to->host_memory); i++) COPY(host_memory[i]);
  COPY(code.create);
  COPY(code.compute);
  COPY(code.compute_async);
  COPY(code.destroy);
  COPY(code.direct);
  COPY(code.suits_direct);
  COPY(code.data);
  COPY(code.ignores_float_mode);
  COPY(code.is_disposable);
#undef COPY
}

#define KERNEL_TABLE(name, rows)                                                          \
  static kernel_row name##_kept[COUNT_OF(rows)];                                          \
  static void name##_fill(void) {                                                         \
    _Pragma("GCC unroll 256") for (size_t i = 0; i < COUNT_OF(rows); i++) {               \
      if (kept_ops_include((rows)[i].op)) kept_ops_copy_row(&name##_kept[i], &(rows)[i]); \
    }                                                                                     \
  }                                                                                       \
  const kernel_table name = {name##_kept, COUNT_OF(rows), name##_fill}

#endif

#endif
