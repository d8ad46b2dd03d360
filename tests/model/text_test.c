/* A text model that would lose something that its author wrote is refused, with the line. */
#include <stdio.h>
#include <string.h>

#include "tests/support/testing.h"

#define VECTOR(size) " tensor_shape { dim { size: " #size " } } "

static const struct row {
  const char *name, *tensor;
  const char *error; /* NULL if it loads */
} rows[] = {
    {"a misspelt field", "dtype: DT_FLOAT float_vals: 3",
     "has no field 'float_vals'. The closest name is 'float_val'"},
    {"a field that opyard does not read", "dtype: DT_FLOAT version_number: 1", NULL},
    {"another dtype's field", "int_val: 3 dtype: DT_FLOAT",
     "a tensor of float has its values in 'float_val', not in 'int_val'"},
    {"int_val for int64", "dtype: DT_INT64 int_val: 3", "in 'int64_val', not in 'int_val'"},
    {"float_val for half", "dtype: DT_HALF float_val: 3", "in 'half_val', not in 'float_val'"},
    {"numbers for strings", "dtype: DT_STRING int_val: 3", "in 'string_val', not in 'int_val'"},
    {"a forgotten shape", "dtype: DT_FLOAT float_val: [3, 4]",
     "'float_val' has 2 elements, but its tensor_shape [] holds 1"},
    {"too many integers", "dtype: DT_INT32 int_val: -1" VECTOR(2) "int_val: [0, 300]",
     "has 3 elements"},
    {"too many doubles", "dtype: DT_DOUBLE double_val: [1, 2, 3]" VECTOR(2), "has 3 elements"},
    {"too many strings", "dtype: DT_STRING string_val: ['', 'abc']", "has 2 elements"},
    {"too many 8-bit floats", "dtype: DT_FLOAT8_E5M2 float8_val: 'abc'", "has 3 elements"},
    {"half a complex number", "dtype: DT_COMPLEX64 scomplex_val: 1", "no imaginary part"},
    {"values beside content", "dtype: DT_INT8 tensor_content: 'a' int_val: 1", "cannot have both"},
    {"as many as fit", "dtype: DT_INT32 int_val: [-1, 300]" VECTOR(2), NULL},
    {"fewer, whose last repeats", "dtype: DT_FLOAT float_val: [1, 2]" VECTOR(3), NULL},
    {"complex numbers", "dtype: DT_COMPLEX128 dcomplex_val: [1, 2, 3, 4]" VECTOR(2), NULL},
    {"one value for no elements", "dtype: DT_FLOAT float_val: 0" VECTOR(0), NULL},
};

static void loads_or_names_the_line(void **state) {
  const struct row *row = *state;
  char source[256];
  (void)snprintf(source, sizeof source,
                 "node { name: 'y' op: 'Const' attr { key: 'value' value {\ntensor { %s }\n} } }",
                 row->tensor);
  opyard_model_delete(opyard_model_from_bytes(source, strlen(source), NULL, test_status));
  if (row->error)
    assert_status(test_status, TF_INVALID_ARGUMENT, "line 2, column ", row->error);
  else
    assert_ok(test_status);
}

int main(void) { return test_run_rows(rows, loads_or_names_the_line); }
