/* Tensors as plain memory, which belong to neither library. */
#ifndef OPYARD_TESTS_COMPARE_OPS_ARRAY_H
#define OPYARD_TESTS_COMPARE_OPS_ARRAY_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <tensorflow/c/tf_datatype.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

/* Ends the program with a message. */
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Zeroed memory that lasts until scratch_release(). */
void *scratch(size_t size);
void scratch_release(void);
char *scratch_printf(const char *format, ...) __attribute__((format(printf, 1, 2)));

typedef enum type_kind { REAL, COMPLEX, SIGNED, UNSIGNED, BOOLEAN, STRING, OPAQUE } type_kind;

typedef struct type_info {
  const char *name; /* NULL for a dtype that is not compared */
  type_kind kind;   /* OPAQUE elements are only ever moved */
  size_t size;
  bool standard; /* it is common, and so gets more calls */
  double epsilon, min,
      max; /* of a REAL, or a COMPLEX number's parts; min is the least normal value */
} type_info;

enum { DTYPE_LIMIT = TF_UINT4 + 1 };
extern const type_info types[DTYPE_LIMIT];

const char *type_name(TF_DataType dtype);

enum { MAX_RANK = 16, UNKNOWN = -1 };

typedef struct shape {
  int rank;
  int64_t dims[MAX_RANK];
} shape;

#define SHAPE(...) ((shape){COUNT(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})

int64_t shape_count(shape size);
bool shape_equals(shape a, shape b);
shape shape_insert(shape size, int axis, int64_t dim);
shape shape_remove(shape size, int axis);

/* An element of a TF_STRING array: any bytes, in scratch memory. Arrays may share them, and an
 * empty string need have none. */
typedef struct text {
  size_t size;
  char *bytes;
} text;

/* A NUL follows the bytes. */
text read_file(const char *path);

/* Without data it is only a type and a shape, whose rank and dimensions may be UNKNOWN. */
typedef struct array {
  TF_DataType dtype;
  shape shape;
  void *data;
} array;

/* Zeros, in scratch memory. */
array array_new(TF_DataType dtype, shape size);
size_t array_bytes(const array *values);
void *array_at(const array *values, int64_t index);

/* Whether they have the same bits, or are the same strings. */
bool elements_equal(const array *a, int64_t a_index, const array *b, int64_t b_index);
bool arrays_equal(const array *a, const array *b);
bool array_is_zeros(const array *values);

/* The setters cut off what does not fit, without rounding. So that a draft can be called for any
 * type, a complex number stands for its real part, and a string for the number that it spells. */
int64_t array_int(const array *values, int64_t index);
void array_set_int(const array *values, int64_t index, int64_t value);
double array_real(const array *values, int64_t index);
void array_set_real(const array *values, int64_t index, double value);

double _Complex array_complex(const array *values, int64_t index);
void array_set_complex(const array *values, int64_t index, double _Complex value);
/* A copy that a NUL follows. */
text array_text(const array *values, int64_t index);
/* These copy the bytes. */
void array_set_bytes(const array *values, int64_t index, const void *bytes, size_t size);
void array_set_string(const array *values, int64_t index, const char *string);

/* The same memory as a vector, in which a complex number is two real ones. */
array array_parts(const array *values);
/* Of numbers, as a REAL or COMPLEX dtype. */
array array_convert(const array *values, TF_DataType dtype);
array array_broadcast(const array *values, shape size);
array array_transpose(const array *values, const int *permutation);

void print_shape(shape size);
void print_element(const array *values, int64_t index);
/* The dtype, the shape and the first `limit` elements. */
void print_array(const array *values, int64_t limit);

#endif
