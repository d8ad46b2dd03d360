/* Element types, and sets of them. */
#ifndef OPYARD_CORE_DTYPE_H
#define OPYARD_CORE_DTYPE_H

#include <stdbool.h>
#include <stdint.h>

#include "core/text.h"
#include "tensorflow/c/tf_datatype.h"

/* Tensors can have the types up to DTYPE_LAST. Newer TensorFlow builds name more, which attributes
 * and constraints can hold, as they can references: a type plus DTYPE_REF_OFFSET. */
enum { DTYPE_LAST = TF_UINT4, DTYPE_REF_OFFSET = 100 };
#define DTYPE_NONE ((TF_DataType)0)

typedef uint64_t dtype_set;

#define DTYPE_BIT(dtype) ((dtype_set)1 << (dtype))
#define DTYPES_ALL (DTYPE_BIT(DTYPE_LAST + 1) - 2)

#define DTYPES_FLOATING \
  (DTYPE_BIT(TF_FLOAT) | DTYPE_BIT(TF_DOUBLE) | DTYPE_BIT(TF_HALF) | DTYPE_BIT(TF_BFLOAT16))
#define DTYPES_INTEGER                                                                    \
  (DTYPE_BIT(TF_INT8) | DTYPE_BIT(TF_INT16) | DTYPE_BIT(TF_INT32) | DTYPE_BIT(TF_INT64) | \
   DTYPE_BIT(TF_UINT8) | DTYPE_BIT(TF_UINT16) | DTYPE_BIT(TF_UINT32) | DTYPE_BIT(TF_UINT64))
#define DTYPES_REAL (DTYPES_FLOATING | DTYPES_INTEGER)
#define DTYPES_QUANTIZED                                                                       \
  (DTYPE_BIT(TF_QINT8) | DTYPE_BIT(TF_QUINT8) | DTYPE_BIT(TF_QINT16) | DTYPE_BIT(TF_QUINT16) | \
   DTYPE_BIT(TF_QINT32))
#define DTYPES_BOXED (DTYPE_BIT(TF_STRING) | DTYPE_BIT(TF_RESOURCE) | DTYPE_BIT(TF_VARIANT))

/* The lowest member of a set that is not empty. `set &= set - 1` removes it. */
static inline TF_DataType dtype_set_first(dtype_set set) {
  return (TF_DataType)__builtin_ctzll(set);
}

static inline bool dtype_set_has(dtype_set set, TF_DataType dtype) {
  return (unsigned)dtype < 64 && (set >> dtype & 1);
}

static inline bool dtype_is_valid(TF_DataType dtype) { return dtype_set_has(DTYPES_ALL, dtype); }

/* Elements that are a TF_TString: strings, resources and variants (see core/object.h). They
 * always live in host memory. */
static inline bool dtype_is_boxed(TF_DataType dtype) { return dtype_set_has(DTYPES_BOXED, dtype); }

typedef struct dtype_info {
  const char *name;
  size_t size;
} dtype_info;

extern const dtype_info dtype_infos[];

/* Bytes per element of a valid type, boxed ones included. */
static inline size_t dtype_size(TF_DataType dtype) { return dtype_infos[dtype].size; }

/* A valid type or one of the newer ones, but no reference. */
bool dtype_is_named(TF_DataType dtype);
/* The name in op specs, such as "float"; "unknown" for a type without one. */
const char *dtype_name(TF_DataType dtype);
/* Also takes "float32", "float16", "float64" and a "_ref" suffix. DTYPE_NONE if nothing fits. */
TF_DataType dtype_from_name(const char *name, size_t length);

/* Like dtype_name, but tells references and unknown numbers apart. */
void dtype_describe(text *out, TF_DataType dtype);
/* "{float, int32}" */
void dtype_set_describe(text *out, dtype_set set);

#endif
