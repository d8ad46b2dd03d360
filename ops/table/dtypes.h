/* The types that every kind of lookup table can hold. */
#ifndef OPYARD_OPS_TABLE_DTYPES_H
#define OPYARD_OPS_TABLE_DTYPES_H

#include "core/dtype.h"

#define TABLE_KEY_DTYPES (DTYPE_BIT(TF_INT32) | DTYPE_BIT(TF_INT64) | DTYPE_BIT(TF_STRING))
#define TABLE_VALUE_DTYPES \
  (TABLE_KEY_DTYPES | DTYPE_BIT(TF_FLOAT) | DTYPE_BIT(TF_DOUBLE) | DTYPE_BIT(TF_BOOL))

#endif
