#include "transcript.h"

#include <math.h>
#include <stdarg.h>

TF_Status *status;

int main(void) {
  setvbuf(stdout, NULL, _IOLBF, 0); /* a crash must not take earlier lines with it */
  status = TF_NewStatus();
  transcript();
  TF_DeleteStatus(status);
  return EXIT_SUCCESS;
}

const char *code_name(TF_Code code) {
  static const char *const names[] = {"OK",
                                      "CANCELLED",
                                      "UNKNOWN",
                                      "INVALID_ARGUMENT",
                                      "DEADLINE_EXCEEDED",
                                      "NOT_FOUND",
                                      "ALREADY_EXISTS",
                                      "PERMISSION_DENIED",
                                      "RESOURCE_EXHAUSTED",
                                      "FAILED_PRECONDITION",
                                      "ABORTED",
                                      "OUT_OF_RANGE",
                                      "UNIMPLEMENTED",
                                      "INTERNAL",
                                      "UNAVAILABLE",
                                      "DATA_LOSS",
                                      "UNAUTHENTICATED"};
  return (int)code < COUNT(names) ? names[code] : "no code";
}

void say(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vprintf(format, arguments);
  va_end(arguments);
  putchar('\n');
}

bool report(const char *format, ...) {
  TF_Code code = TF_GetCode(status);
  va_list arguments;
  va_start(arguments, format);
  vprintf(format, arguments);
  va_end(arguments);
  printf(": %s\n", code_name(code));
  if (code != TF_OK && getenv("TRANSCRIPT_MESSAGES")) fprintf(stderr, "# %s\n", TF_Message(status));
  TF_SetStatus(status, TF_OK, "");
  return code == TF_OK;
}

void require(const char *step) {
  if (TF_GetCode(status) == TF_OK) return;
  fprintf(stderr, "%s failed: %s: %s\n", step, code_name(TF_GetCode(status)), TF_Message(status));
  exit(EXIT_FAILURE);
}

TF_Tensor *new_tensor(TF_DataType dtype, shape size, const double *values) {
  size_t count = 1;
  for (int i = 0; i < size.rank; i++) count *= (size_t)size.dims[i];
  TF_Tensor *tensor =
      TF_AllocateTensor(dtype, size.dims, size.rank, count * TF_DataTypeSize(dtype));
  void *data = TF_TensorData(tensor);
  for (size_t i = 0; i < count; i++) {
    double value = values ? values[i] : (double)(i + 1);
    switch (dtype) {
      case TF_FLOAT: ((float *)data)[i] = (float)value; break;
      case TF_DOUBLE: ((double *)data)[i] = value; break;
      case TF_INT32: ((int32_t *)data)[i] = (int32_t)value; break;
      case TF_INT64: ((int64_t *)data)[i] = (int64_t)value; break;
      case TF_UINT8: ((uint8_t *)data)[i] = (uint8_t)value; break;
      case TF_BOOL: ((bool *)data)[i] = value != 0; break;
      default: abort();
    }
  }
  return tensor;
}

static TFE_TensorHandle *wrap_tensor(TF_Tensor *tensor) {
  TFE_TensorHandle *handle = TFE_NewTensorHandle(tensor, status);
  require("TFE_NewTensorHandle");
  TF_DeleteTensor(tensor);
  return handle;
}

TFE_TensorHandle *new_handle(TF_DataType dtype, shape size, const double *values) {
  return wrap_tensor(new_tensor(dtype, size, values));
}

static void free_string(void *data, size_t size, void *unused) {
  (void)size;
  (void)unused;
  TF_StringDealloc(data);
  free(data);
}

TFE_TensorHandle *new_string_handle(const char *text) {
  TF_TString *string = aligned_alloc(64, 64); /* aligned, so that the tensor adopts it */
  TF_StringInit(string);
  TF_StringCopy(string, text, strlen(text));
  return wrap_tensor(TF_NewTensor(TF_STRING, NULL, 0, string, sizeof *string, free_string, NULL));
}

void write_quoted(FILE *out, const char *data, size_t size) {
  fputc('"', out);
  for (size_t i = 0; i < size; i++) {
    unsigned char byte = (unsigned char)data[i];
    bool plain = byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
    fprintf(out, plain ? "%c" : "\\x%02x", byte);
  }
  fputc('"', out);
}

/* The sign of a NaN is not part of a result. */
static void write_real(FILE *out, int digits, double value) {
  fprintf(out, "%.*g", digits, isnan(value) ? NAN : value);
}

static void write_element(FILE *out, TF_DataType dtype, const void *data, size_t index) {
  size_t size = TF_DataTypeSize(dtype);
  switch (dtype) {
    case TF_FLOAT: write_real(out, 9, ((const float *)data)[index]); break;
    case TF_DOUBLE: write_real(out, 17, ((const double *)data)[index]); break;
    case TF_INT32: fprintf(out, "%" PRId32, ((const int32_t *)data)[index]); break;
    case TF_INT64: fprintf(out, "%" PRId64, ((const int64_t *)data)[index]); break;
    case TF_STRING: {
      const TF_TString *string = (const TF_TString *)data + index;
      write_quoted(out, TF_StringGetDataPointer(string), TF_StringGetSize(string));
      break;
    }
    default:
      fputs("0x", out);
      for (size_t i = size; i-- > 0;)
        fprintf(out, "%02x", ((const uint8_t *)data)[index * size + i]);
  }
}

void write_tensor(FILE *out, const TF_Tensor *tensor) {
  enum { MAX_LISTED = 32 };
  if (!tensor) {
    fputs("NULL", out);
    return;
  }
  fprintf(out, "dtype %d [", TF_TensorType(tensor));
  for (int i = 0; i < TF_NumDims(tensor); i++) {
    fprintf(out, "%s%" PRId64, i ? "," : "", TF_Dim(tensor, i));
  }
  fputc(']', out);
  size_t count = (size_t)TF_TensorElementCount(tensor);
  if (count == 0) return; /* such a tensor may have no buffer to ask for */
  const uint8_t *data = TF_TensorData(tensor);
  if (count > MAX_LISTED && TF_TensorType(tensor) != TF_STRING) {
    uint32_t hash = 2166136261U; /* FNV-1a */
    for (size_t i = 0; i < TF_TensorByteSize(tensor); i++) hash = (hash ^ data[i]) * 16777619U;
    fprintf(out, " hash %08" PRIx32, hash);
    return;
  }
  for (size_t i = 0; i < count; i++) {
    fputc(' ', out);
    write_element(out, TF_TensorType(tensor), data, i);
  }
}

void print_tensor(const char *label, const TF_Tensor *tensor) {
  printf("%s = ", label);
  write_tensor(stdout, tensor);
  putchar('\n');
}

static void write_device(const char *relation, const char *device) {
  static const char prefix[] = "/job:localhost/replica:0/task:0/device:";
  if (strncmp(device, prefix, sizeof prefix - 1) == 0) device += sizeof prefix - 1;
  fputs(relation, stdout);
  fputs(device, stdout);
}

void print_handle(const char *label, TFE_TensorHandle *handle) {
  TF_Tensor *tensor = TFE_TensorHandleResolve(handle, status);
  require("TFE_TensorHandleResolve");
  const char *device = TFE_TensorHandleDeviceName(handle, status);
  const char *backing = TFE_TensorHandleBackingDeviceName(handle, status);
  require("naming a handle's device");
  printf("%s = ", label);
  write_tensor(stdout, tensor);
  write_device(" on ", device);
  if (strcmp(device, backing) != 0) write_device(" backed by ", backing);
  putchar('\n');
  TF_DeleteTensor(tensor);
}

TFE_ContextOptions *new_options(int cpus, bool soft_placement) {
  wire_writer device_count = {0};
  wire_put_string(&device_count, 1, "CPU");
  wire_put_int(&device_count, 2, cpus);
  wire_writer config = {0};
  wire_put_message(&config, 1, &device_count);
  if (soft_placement) wire_put_int(&config, 7, 1);
  TFE_ContextOptions *options = TFE_NewContextOptions();
  TFE_ContextOptionsSetConfig(options, config.data, config.size, status);
  require("TFE_ContextOptionsSetConfig");
  return options;
}

TFE_Context *new_context(TFE_ContextOptions *options) {
  TFE_Context *context = TFE_NewContext(options, status);
  require("TFE_NewContext");
  TFE_DeleteContextOptions(options);
  return context;
}

TFE_Op *new_op(TFE_Context *context, const char *name, TFE_TensorHandle *input) {
  TFE_Op *op = TFE_NewOp(context, name, status);
  require(name);
  if (input) TFE_OpAddInput(op, input, status);
  require("TFE_OpAddInput");
  return op;
}

TFE_TensorHandle *take_result(TFE_Op *op) {
  TFE_TensorHandle *result = NULL;
  int count = 1;
  require("making an op");
  TFE_Execute(op, &result, &count, status);
  require("TFE_Execute");
  TFE_DeleteOp(op);
  return result;
}

bool execute(const char *label, TFE_Op *op) {
  TFE_TensorHandle *results[MAX_OUTPUTS] = {0};
  int count = MAX_OUTPUTS;
  require(label);
  TFE_Execute(op, results, &count, status);
  if (!report("%s", label)) return false;
  for (int i = 0; i < count; i++) {
    print_handle("  result", results[i]);
    TFE_DeleteTensorHandle(results[i]);
  }
  return true;
}

bool execute_once(const char *label, TFE_Op *op) {
  bool ok = execute(label, op);
  TFE_DeleteOp(op);
  return ok;
}

void give_input(TFE_Op *op, TFE_TensorHandle *input) {
  TFE_OpAddInput(op, input, status);
  TFE_DeleteTensorHandle(input);
}

TFE_Op *new_variable_op(TFE_Context *context, const char *name, TF_DataType dtype,
                        const int64_t *dims, int rank) {
  TFE_Op *op = new_op(context, "VarHandleOp", NULL);
  TFE_OpSetAttrType(op, "dtype", dtype);
  TFE_OpSetAttrShape(op, "shape", dims, rank, status);
  TFE_OpSetAttrString(op, "shared_name", name, strlen(name));
  return op;
}

void assign_variable(TFE_Context *context, TFE_TensorHandle *variable, TFE_TensorHandle *value) {
  TFE_Op *op = new_op(context, "AssignVariableOp", variable);
  give_input(op, value);
  TFE_Execute(op, NULL, &(int){0}, status);
  require("AssignVariableOp");
  TFE_DeleteOp(op);
}

TFE_TensorHandle *variable_value(TFE_Context *context, TFE_TensorHandle *variable,
                                 TF_DataType dtype) {
  TFE_Op *op = new_op(context, "ReadVariableOp", variable);
  TFE_OpSetAttrType(op, "dtype", dtype);
  return take_result(op);
}

TF_OpDefinitionBuilder *new_op_builder(const op_spec *spec) {
  TF_OpDefinitionBuilder *builder = TF_NewOpDefinitionBuilder(spec->name);
  for (int i = 0; i < MAX_SPECS; i++) {
    if (spec->inputs[i]) TF_OpDefinitionBuilderAddInput(builder, spec->inputs[i]);
    if (spec->outputs[i]) TF_OpDefinitionBuilderAddOutput(builder, spec->outputs[i]);
    if (spec->attrs[i]) TF_OpDefinitionBuilderAddAttr(builder, spec->attrs[i]);
  }
  if (spec->shape_function) {
    TF_OpDefinitionBuilderSetShapeInferenceFunction(builder, spec->shape_function);
  }
  return builder;
}

void define_op(const op_spec *spec) {
  TF_RegisterOpDefinition(new_op_builder(spec), status);
  require(spec->name);
}

void register_kernel(TF_KernelBuilder *builder) {
  TF_RegisterKernelBuilder("TranscriptKernel", builder, status);
  require("TF_RegisterKernelBuilder");
}

void pass_through(void *kernel, TF_OpKernelContext *context) {
  (void)kernel;
  TF_Status *outcome = TF_NewStatus();
  for (int i = 0; i < TF_NumOutputs(context) && TF_GetCode(outcome) == TF_OK; i++) {
    TF_Tensor *input = NULL;
    TF_GetInput(context, i, &input, outcome);
    if (TF_GetCode(outcome) == TF_OK) TF_SetOutput(context, i, input, outcome);
    TF_DeleteTensor(input);
  }
  if (TF_GetCode(outcome) != TF_OK) TF_OpKernelContext_Failure(context, outcome);
  TF_DeleteStatus(outcome);
}
