/* Shared by the transcript programs. A transcript holds status codes and results, and nothing that
 * two correct libraries may choose differently: no message text, no addresses. */
#ifndef OPYARD_TESTS_COMPARE_TRANSCRIPT_H
#define OPYARD_TESTS_COMPARE_TRANSCRIPT_H

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tensorflow/c/c_api.h>
#include <tensorflow/c/c_api_experimental.h>
#include <tensorflow/c/eager/c_api.h>
#include <tensorflow/c/eager/c_api_experimental.h>
#include <tensorflow/c/kernels.h>
#include <tensorflow/c/ops.h>

#include "wire.h"

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
#define PRINTF_LIKE(index) __attribute__((format(printf, index, (index) + 1)))

/* The shared_name that asks for a variable of its own. */
#define ANONYMOUS_VARIABLE "cd2c89b7-88b7-44c8-ad83-06c2a9158347"

/* Each program defines this; main() calls it. */
void transcript(void);

/* The status to pass to every call on the main thread. It is OK again after report(). */
extern TF_Status *status;

/* Prints one line. */
void say(const char *format, ...) PRINTF_LIKE(1);
/* Prints a line that ends with the code in `status`, and tells whether that was TF_OK. */
bool report(const char *format, ...) PRINTF_LIKE(1);
/* For set-up steps: ends the program unless `status` is OK. */
void require(const char *step);
const char *code_name(TF_Code code);

enum { MAX_RANK = 8, MAX_SPECS = 24, MAX_OUTPUTS = 8 };

typedef struct shape {
  int rank;
  int64_t dims[MAX_RANK];
} shape;

/* A float, double, int32, int64, uint8 or bool tensor. NULL `values` stands for 1, 2, 3, ... */
TF_Tensor *new_tensor(TF_DataType dtype, shape size, const double *values);
TFE_TensorHandle *new_handle(TF_DataType dtype, shape size, const double *values);
TFE_TensorHandle *new_string_handle(const char *text);

/* These two continue the current line. */
void write_quoted(FILE *out, const char *data, size_t size);
void write_tensor(FILE *out, const TF_Tensor *tensor);

void print_tensor(const char *label, const TF_Tensor *tensor);
/* Prints the value and the device, and the backing device if that is another. */
void print_handle(const char *label, TFE_TensorHandle *handle);

/* Options for a context with this many CPUs. */
TFE_ContextOptions *new_options(int cpus, bool soft_placement);
/* Consumes `options`. */
TFE_Context *new_context(TFE_ContextOptions *options);

/* An op that holds `input`, unless that is NULL. */
TFE_Op *new_op(TFE_Context *context, const char *name, TFE_TensorHandle *input);
/* Executes and deletes an op that must succeed, and returns its one result. */
TFE_TensorHandle *take_result(TFE_Op *op);
/* Adds an input to an op, and deletes the handle. */
void give_input(TFE_Op *op, TFE_TensorHandle *input);

/* A VarHandleOp, not yet executed. A rank of -1 leaves the shape unknown. */
TFE_Op *new_variable_op(TFE_Context *context, const char *name, TF_DataType dtype,
                        const int64_t *dims, int rank);
/* Both must succeed. The first deletes `value`. */
void assign_variable(TFE_Context *context, TFE_TensorHandle *variable, TFE_TensorHandle *value);
TFE_TensorHandle *variable_value(TFE_Context *context, TFE_TensorHandle *variable,
                                 TF_DataType dtype);
/* Executes `op` and prints the code and every result. */
bool execute(const char *label, TFE_Op *op);
/* The same, and deletes `op`. */
bool execute_once(const char *label, TFE_Op *op);

typedef struct op_spec {
  const char *name;
  const char *inputs[MAX_SPECS], *outputs[MAX_SPECS], *attrs[MAX_SPECS];
  void (*shape_function)(TF_ShapeInferenceContext *, TF_Status *);
} op_spec;

TF_OpDefinitionBuilder *new_op_builder(const op_spec *spec);
void define_op(const op_spec *spec);
/* Consumes `builder`. */
void register_kernel(TF_KernelBuilder *builder);
/* A compute function that makes each input the output of the same index. */
void pass_through(void *kernel, TF_OpKernelContext *context);

typedef enum proto_type {
  PROTO_OP_DEF,
  PROTO_KERNEL_LIST,
  PROTO_NODE_DEF,
  PROTO_NAME_ATTR_LIST,
  PROTO_ATTR_VALUE,
  PROTO_TENSOR_SHAPE,
  PROTO_FUNCTION_DEF,
  PROTO_VERSION_DEF,
  PROTO_GRAPH_DEF_WITHOUT_NODES,
  PROTO_HANDLE_DATA,
} proto_type;

/* Prints a message as one line that does not depend on the order of fields, map entries or
 * kernels, on the packing of lists, or on which fields carry a tensor's values. */
void print_proto(const char *label, proto_type type, const void *data, size_t size);

#endif
