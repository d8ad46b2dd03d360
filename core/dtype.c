#include "core/dtype.h"

#include <string.h>

#include "tensorflow/c/tf_tstring.h"

const dtype_info dtype_infos[] = {
    [DTYPE_NONE] = {"invalid", 0},
    [TF_FLOAT] = {"float", 4},
    [TF_DOUBLE] = {"double", 8},
    [TF_INT32] = {"int32", 4},
    [TF_UINT8] = {"uint8", 1},
    [TF_INT16] = {"int16", 2},
    [TF_INT8] = {"int8", 1},
    [TF_STRING] = {"string", sizeof(TF_TString)},
    [TF_COMPLEX64] = {"complex64", 8},
    [TF_INT64] = {"int64", 8},
    [TF_BOOL] = {"bool", 1},
    [TF_QINT8] = {"qint8", 1},
    [TF_QUINT8] = {"quint8", 1},
    [TF_QINT32] = {"qint32", 4},
    [TF_BFLOAT16] = {"bfloat16", 2},
    [TF_QINT16] = {"qint16", 2},
    [TF_QUINT16] = {"quint16", 2},
    [TF_UINT16] = {"uint16", 2},
    [TF_COMPLEX128] = {"complex128", 16},
    [TF_HALF] = {"half", 2},
    [TF_RESOURCE] = {"resource", sizeof(TF_TString)},
    [TF_VARIANT] = {"variant", sizeof(TF_TString)},
    [TF_UINT32] = {"uint32", 4},
    [TF_UINT64] = {"uint64", 8},
    [TF_FLOAT8_E5M2] = {"float8_e5m2", 1},
    [TF_FLOAT8_E4M3FN] = {"float8_e4m3fn", 1},
    [TF_FLOAT8_E4M3FNUZ] = {"float8_e4m3fnuz", 1},
    [TF_FLOAT8_E4M3B11FNUZ] = {"float8_e4m3b11fnuz", 1},
    [TF_FLOAT8_E5M2FNUZ] = {"float8_e5m2fnuz", 1},
    [TF_INT4] = {"int4", 1},
    [TF_UINT4] = {"uint4", 1},
    [DTYPE_LAST + 1] = {"int2", 0},
    [DTYPE_LAST + 2] = {"uint2", 0},
    [DTYPE_LAST + 3] = {"float4_e2m1fn", 0},
};

static bool has_name(TF_DataType dtype) { return (unsigned)dtype < COUNT_OF(dtype_infos); }

bool dtype_is_named(TF_DataType dtype) { return dtype != DTYPE_NONE && has_name(dtype); }

const char *dtype_name(TF_DataType dtype) {
  return has_name(dtype) ? dtype_infos[dtype].name : "unknown";
}

static TF_DataType plain_dtype_from_name(const char *name, size_t length) {
  for (size_t dtype = 1; dtype < COUNT_OF(dtype_infos); dtype++)
    if (dtype_infos[dtype].name[0] == name[0] && text_spells(name, length, dtype_infos[dtype].name))
      return (TF_DataType)dtype;
  if (text_spells(name, length, "float16")) return TF_HALF;
  if (text_spells(name, length, "float32")) return TF_FLOAT;
  return text_spells(name, length, "float64") ? TF_DOUBLE : DTYPE_NONE;
}

TF_DataType dtype_from_name(const char *name, size_t length) {
  if (length == 0 || name[0] < 'a') return DTYPE_NONE; /* most often an attribute's, such as T */
  if (length <= 4 || memcmp(name + length - 4, "_ref", 4) != 0)
    return plain_dtype_from_name(name, length);
  TF_DataType base = plain_dtype_from_name(name, length - 4);
  return base == DTYPE_NONE ? base : (TF_DataType)(base + DTYPE_REF_OFFSET);
}

void dtype_describe(text *out, TF_DataType dtype) {
  TF_DataType base = (TF_DataType)((unsigned)dtype - DTYPE_REF_OFFSET);
  if (has_name(dtype))
    text_add(out, dtype_name(dtype));
  else if (has_name(base))
    text_format(out, "%s_ref", dtype_name(base));
  else
    text_format(out, "dtype(%d)", (int)dtype);
}

void dtype_set_describe(text *out, dtype_set set) {
  text_add(out, "{");
  while (set) {
    dtype_describe(out, dtype_set_first(set));
    set &= set - 1;
    if (set) text_add(out, ", ");
  }
  text_add(out, "}");
}

size_t TF_DataTypeSize(TF_DataType dt) {
  return dtype_is_valid(dt) && !dtype_is_boxed(dt) ? dtype_size(dt) : 0;
}
