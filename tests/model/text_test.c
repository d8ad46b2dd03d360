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
    {"too large for uint8", "dtype: DT_UINT8 int_val: 300",
     "has 300, but for uint8 it takes 0 to 255"},
    {"negative for uint8", "dtype: DT_UINT8 int_val: [255, -1]" VECTOR(2), "has -1"},
    {"too large for int8", "dtype: DT_INT8 int_val: 200", "-128 to 127"},
    {"too small for qint16", "dtype: DT_QINT16 int_val: -32769", "-32768 to 32767"},
    {"too large for int4", "dtype: DT_INT4 int_val: 8", "-8 to 7"},
    {"too many bits for half", "dtype: DT_HALF half_val: 70000", "'half_val' has 70000"},
    {"the ends of int8", "dtype: DT_INT8 int_val: [-128, 127]" VECTOR(2), NULL},
    {"bits with and without a sign", "dtype: DT_BFLOAT16 half_val: [-32768, 65535]" VECTOR(2),
     NULL},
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

#define FLAG(key, value) "attr { key: '" key "' value { b: " #value " } }\n"
#define NO_OP(name, attrs) "node { name: '" name "' op: 'NoOp'\n" attrs "}\n"
#define FUNCTION(rest) NO_OP("n", "") "library { function { signature { name: 'f' }\n" rest "} }"

static const struct map_row {
  const char *name, *model;
  const char *error; /* NULL if it loads */
} map_rows[] = {
    {"a key with two values", NO_OP("n", FLAG("_a", true) FLAG("_b", true) FLAG("_a", false)),
     "line 4, column 6: 'attr' has '_a' twice, and with another value on line 2"},
    {"a key with the same value twice",
     NO_OP("n", FLAG("_a", true) "attr { value { b: true } key: '_a' }"), NULL},
    {"one key in two nodes", NO_OP("n", FLAG("_a", true)) NO_OP("m", FLAG("_a", false)), NULL},
    {"one key at two depths",
     NO_OP("n", FLAG("_a", true) "attr { key: '_f' value { func { " FLAG("_a", false) "} } }"),
     NULL},
    {"one key in two maps",
     FUNCTION("ret { key: 'y' value: 'a' } control_ret { key: 'y' value: 'b' }"), NULL},
    {"a number as the key", FUNCTION("resource_arg_unique_id [{ value: 1 },\n{ key: 0 value: 2 }]"),
     "line 5, column 1: 'resource_arg_unique_id' has a key twice"},
    {"a map of the outermost message",
     "graph_def { " NO_OP("n", "") "} signature_def { key: 's' }\n"
                                   "signature_def { key: 's' value { method_name: 'm' } }",
     "'signature_def' has 's' twice"},
};

static void a_map_loses_no_value(void **state) {
  const struct map_row *row = *state;
  opyard_model_delete(opyard_model_from_bytes(row->model, strlen(row->model), NULL, test_status));
  assert_status(test_status, row->error ? TF_INVALID_ARGUMENT : TF_OK,
                row->error ? row->error : "");
}

int main(void) {
  int failures = test_run_rows(rows, loads_or_names_the_line);
  return failures + test_run_rows(map_rows, a_map_loses_no_value);
}
