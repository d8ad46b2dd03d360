/* Shapes, whole or partly unknown. */
#ifndef OPYARD_CORE_SHAPE_H
#define OPYARD_CORE_SHAPE_H

#include <stdbool.h>
#include <stdint.h>

#include "core/status.h"

enum { SHAPE_MAX_RANK = 254, SHAPE_UNKNOWN = -1 };

/* Borrows its dimensions. In a partial shape the rank, or any dimension, may be SHAPE_UNKNOWN. */
typedef struct shape {
  int rank;
  const int64_t *dims;
} shape;

#define SHAPE_OF_UNKNOWN_RANK ((shape){SHAPE_UNKNOWN, NULL})

/* Whether its rank and every dimension are known. */
static inline bool shape_is_whole(shape partial) {
  for (int i = 0; i < partial.rank; i++)
    if (partial.dims[i] == SHAPE_UNKNOWN) return false;
  return partial.rank != SHAPE_UNKNOWN;
}

/* Whether a tensor of shape `whole` has all that `partial` says. */
static inline bool shape_fits(shape partial, shape whole) {
  if (partial.rank == SHAPE_UNKNOWN) return true;
  if (partial.rank != whole.rank) return false;
  for (int i = 0; i < partial.rank; i++)
    if (partial.dims[i] != SHAPE_UNKNOWN && partial.dims[i] != whole.dims[i]) return false;
  return true;
}

static inline bool shape_equal(shape a, shape b) {
  if (a.rank != b.rank) return false;
  for (int i = 0; i < a.rank; i++)
    if (a.dims[i] != b.dims[i]) return false;
  return true;
}

/* A shape of known rank and unknown dimensions, which it writes to `dims`. */
static inline shape shape_of_unknown_dims(int rank, int64_t *dims) {
  for (int i = 0; i < rank; i++) dims[i] = SHAPE_UNKNOWN;
  return (shape){rank, dims};
}

COLD void shape_explain_invalid(shape invalid, TF_Status *status);

/* Checks a whole shape, as a user gave it, and counts its elements. */
static inline TF_Code shape_count(shape whole, int64_t *out_count, TF_Status *status) {
  int64_t count = 1;
  bool valid = (unsigned)whole.rank <= SHAPE_MAX_RANK && (whole.dims || whole.rank == 0);
  for (int i = 0; valid && i < whole.rank; i++)
    valid = whole.dims[i] >= 0 && !__builtin_mul_overflow(count, whole.dims[i], &count);
  *out_count = count;
  if (LIKELY(valid)) return TF_OK;
  shape_explain_invalid(whole, status);
  return TF_INVALID_ARGUMENT;
}

/* Checks a partial shape, as a user gave it. Any negative rank counts as unknown. */
TF_Code shape_check_partial(shape partial, TF_Status *status);

/* "[2,?,3]", or "?" for an unknown rank. */
void shape_describe(text *out, shape partial);

/* The same as a value, for use as an argument of status_set. A long shape is cut short. */
typedef struct shape_label {
  char string[96];
} shape_label;

shape_label shape_to_label(shape partial);

#define SHAPE_STRING(partial) (shape_to_label(partial).string)

#endif
