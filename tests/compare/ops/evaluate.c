/* The only file that runs ops. It is compiled for both libraries. */
#include <stdlib.h>
#include <string.h>
#include <tensorflow/c/c_api_experimental.h>
#include <tensorflow/c/eager/c_api_experimental.h>

#include "call.h"

static TF_Status *status;

static bool ok(void) { return TF_GetCode(status) == TF_OK; }

static void require_ok(void) {
  if (!ok()) fail("%s", TF_Message(status));
}

static TFE_Context *context_with(int threads) {
  static TFE_Context *contexts[THREAD_LIMIT];
  if (contexts[threads]) return contexts[threads];
  const char config[] = {2 << 3, (char)threads}; /* field 2 of ConfigProto */
  TFE_ContextOptions *options = TFE_NewContextOptions();
  TFE_ContextOptionsSetConfig(options, config, sizeof config, status);
  require_ok();
  contexts[threads] = TFE_NewContext(options, status);
  require_ok();
  TFE_DeleteContextOptions(options);
  return contexts[threads];
}

static void free_strings(void *data, size_t size, void *unused) {
  (void)unused;
  for (size_t i = 0; i < size / sizeof(TF_TString); i++) TF_StringDealloc((TF_TString *)data + i);
  free(data);
}

static TF_Tensor *new_string_tensor(const array *values) {
  size_t count = (size_t)shape_count(values->shape), size = count * sizeof(TF_TString);
  TF_TString *strings = aligned_alloc(64, size / 64 * 64 + 64); /* or it would be copied */
  if (!strings) return NULL;
  for (size_t i = 0; i < count; i++) {
    const text *string = array_at(values, (int64_t)i);
    TF_StringInit(&strings[i]);
    if (string->size > 0) TF_StringCopy(&strings[i], string->bytes, string->size);
  }
  return TF_NewTensor(TF_STRING, values->shape.dims, values->shape.rank, strings, size,
                      free_strings, NULL);
}

static TF_Tensor *new_tensor(const array *values) {
  size_t size = array_bytes(values);
  bool has_strings = values->dtype == TF_STRING;
  TF_Tensor *tensor =
      has_strings ? new_string_tensor(values)
                  : TF_AllocateTensor(values->dtype, values->shape.dims, values->shape.rank, size);
  if (!tensor) fail("cannot make a tensor of %s", types[values->dtype].name);
  if (!has_strings && size > 0) memcpy(TF_TensorData(tensor), values->data, size);
  return tensor;
}

static TFE_TensorHandle *new_handle(const array *values) {
  TF_Tensor *tensor = new_tensor(values);
  TFE_TensorHandle *handle = TFE_NewTensorHandle(tensor, status);
  require_ok();
  TF_DeleteTensor(tensor);
  return handle;
}

/* Of a resource or a variant, only the type and the shape. */
static array read_handle(TFE_TensorHandle *handle) {
  TF_DataType dtype = TFE_TensorHandleDataType(handle);
  shape size = {.rank = TFE_TensorHandleNumDims(handle, status)};
  require_ok();
  if (size.rank > MAX_RANK) fail("a result has rank %d", size.rank);
  for (int i = 0; i < size.rank; i++) size.dims[i] = TFE_TensorHandleDim(handle, i, status);
  if (!types[dtype].name) return (array){dtype, size, NULL};
  TF_Tensor *tensor = TFE_TensorHandleResolve(handle, status);
  require_ok();
  array values = array_new(dtype, size);
  int64_t count = shape_count(size);
  if (dtype == TF_STRING) {
    const TF_TString *strings = TF_TensorData(tensor);
    for (int64_t i = 0; i < count; i++) {
      array_set_bytes(&values, i, TF_StringGetDataPointer(&strings[i]),
                      TF_StringGetSize(&strings[i]));
    }
  } else if (count > 0) {
    memcpy(values.data, TF_TensorData(tensor), array_bytes(&values));
  }
  TF_DeleteTensor(tensor);
  return values;
}

static void set_strings_attr(TFE_Op *op, const char *name, const array *values) {
  int count = (int)shape_count(values->shape);
  const void **bytes = scratch((size_t)count * sizeof *bytes);
  size_t *sizes = scratch((size_t)count * sizeof *sizes);
  for (int i = 0; i < count; i++) {
    text string = array_text(values, i);
    bytes[i] = string.bytes;
    sizes[i] = string.size;
  }
  if (values->shape.rank == 0) {
    TFE_OpSetAttrString(op, name, bytes[0], sizes[0]);
  } else {
    TFE_OpSetAttrStringList(op, name, bytes, sizes, count);
  }
}

static void set_array_attr(TFE_Op *op, const char *name, const array *values) {
  int count = (int)shape_count(values->shape);
  switch (values->dtype) {
    case TF_INT64: TFE_OpSetAttrIntList(op, name, values->data, count); break;
    case TF_FLOAT: TFE_OpSetAttrFloatList(op, name, values->data, count); break;
    case TF_BOOL: TFE_OpSetAttrBoolList(op, name, values->data, count); break;
    case TF_STRING: set_strings_attr(op, name, values); break;
    default: fail("the attribute %s cannot be a list of %s", name, type_name(values->dtype));
  }
}

static void set_shapes_attr(TFE_Op *op, const attr *value) {
  const int64_t **dims = scratch((size_t)value->shape_count * sizeof *dims);
  int *ranks = scratch((size_t)value->shape_count * sizeof *ranks);
  for (int i = 0; i < value->shape_count; i++) {
    dims[i] = value->shapes[i].dims;
    ranks[i] = value->shapes[i].rank;
  }
  TFE_OpSetAttrShapeList(op, value->name, dims, ranks, value->shape_count, status);
}

static void set_attr(TFE_Op *op, const attr *value) {
  const char *name = value->name;
  switch (value->kind) {
    case ATTR_INT: TFE_OpSetAttrInt(op, name, value->number); break;
    case ATTR_BOOL: TFE_OpSetAttrBool(op, name, value->number != 0); break;
    case ATTR_TYPE: TFE_OpSetAttrType(op, name, (TF_DataType)value->number); break;
    case ATTR_FLOAT: TFE_OpSetAttrFloat(op, name, value->real); break;
    case ATTR_STRING: TFE_OpSetAttrString(op, name, value->string, strlen(value->string)); break;
    case ATTR_INTS: TFE_OpSetAttrIntList(op, name, value->list.dims, value->list.rank); break;
    case ATTR_SHAPE:
      TFE_OpSetAttrShape(op, name, value->list.dims, value->list.rank, status);
      break;
    case ATTR_SHAPES: set_shapes_attr(op, value); break;
    case ATTR_ARRAY: set_array_attr(op, name, &value->values); break;
    case ATTR_TYPES:
      TFE_OpSetAttrTypeList(op, name, value->values.data, (int)shape_count(value->values.shape));
      break;
    case ATTR_TENSOR: {
      TF_Tensor *tensor = new_tensor(&value->values);
      TFE_OpSetAttrTensor(op, name, tensor, status);
      TF_DeleteTensor(tensor);
    }
  }
}

static void add_list(TFE_Op *op, TFE_TensorHandle **items, int count, int repeats) {
  int length = repeats ? repeats : count;
  TFE_TensorHandle **list = scratch((size_t)length * sizeof(void *));
  for (int i = 0; i < length; i++) list[i] = items[i % count];
  TFE_OpAddInputList(op, list, length, status);
}

/* The first refusal stays in `status`. */
static TFE_Op *new_op(const call *request, TFE_TensorHandle **inputs) {
  TFE_Op *op = TFE_NewOp(context_with(request->threads), request->op, status);
  const input_list *list = request->lists, *lists_end = list + request->list_count;
  /* libtensorflow infers wrong types for a list that follows another, unless they are set. It
   * crashes on an empty one among several, so then the inputs go one by one. */
  for (int i = 0; request->list_count > 1 && i < request->list_count; i++)
    if (request->lists[i].length == 0) lists_end = list;
  int early = request->list_count > 1 ? request->attr_count : 0;
  for (int i = 0; ok() && i < early; i++) set_attr(op, &request->attrs[i]);
  for (int i = 0; ok();) {
    if (list < lists_end && list->start == i) {
      add_list(op, inputs + i, list->length, request->list_repeats);
      i += list++->length;
    } else if (i < request->input_count) {
      TFE_OpAddInput(op, inputs[i++], status);
    } else {
      break;
    }
  }
  for (int i = early; ok() && i < request->attr_count; i++) set_attr(op, &request->attrs[i]);
  return op;
}

static outcome outcome_of_status(void) {
  outcome result = {.code = TF_GetCode(status)};
  snprintf(result.message, sizeof result.message, "%s", TF_Message(status));
  TF_SetStatus(status, TF_OK, "");
  return result;
}

/* A GPU reports a bad value only when it is asked for a result. A failure deletes the outputs. */
static void collect_late_error(TFE_TensorHandle **outputs, int count) {
  for (int i = 0; ok() && i < count; i++) TFE_TensorHandleGetStatus(outputs[i], status);
  for (int i = 0; !ok() && i < count; i++) TFE_DeleteTensorHandle(outputs[i]);
}

static outcome execute(const char *device, const call *request) {
  TFE_TensorHandle *inputs[MAX_INPUTS] = {0}, *outputs[MAX_OUTPUTS];
  for (int i = 0; i < request->input_count; i++) {
    const array *input = &request->inputs[i];
    bool repeats = i > 0 && input->data == input[-1].data && arrays_equal(input, input - 1);
    inputs[i] =
        repeats ? TFE_TensorHandleCopySharingTensor(inputs[i - 1], status) : new_handle(input);
  }
  TFE_Op *op = new_op(request, inputs);
  if (ok() && device) TFE_OpSetDevice(op, device, status);
  int kept = request->gives_inputs ? 0 : request->input_count, output_count = MAX_OUTPUTS;
  for (int i = kept; i < request->input_count; i++) TFE_DeleteTensorHandle(inputs[i]);
  if (ok()) TFE_Execute(op, outputs, &output_count, status);
  if (ok()) collect_late_error(outputs, output_count);
  outcome result = outcome_of_status();
  TFE_DeleteOp(op);
  for (int i = 0; i < kept; i++) {
    array after = read_handle(inputs[i]);
    result.changed_input |= !arrays_equal(&after, &request->inputs[i]);
    TFE_DeleteTensorHandle(inputs[i]);
  }
  if (result.code == TF_OK) result.output_count = output_count;
  for (int i = 0; i < result.output_count; i++) {
    result.outputs[i] = read_handle(outputs[i]);
    TFE_DeleteTensorHandle(outputs[i]);
  }
  return result;
}

static outcome infer_shapes(const call *request) {
  TFE_TensorHandle *of_same_type[MAX_INPUTS] = {0};
  TF_Tensor *constants[MAX_INPUTS] = {0};
  TF_ShapeAndTypeList *shapes = TF_NewShapeAndTypeList(request->input_count), *inferred = NULL;
  for (int i = 0; i < request->input_count; i++) {
    const array *input = &request->inputs[i];
    array scalar = array_new(input->dtype, (shape){0});
    of_same_type[i] = new_handle(&scalar);
    if (input->data) constants[i] = new_tensor(input);
    if (input->shape.rank == UNKNOWN) {
      TF_ShapeAndTypeListSetUnknownShape(shapes, i);
    } else {
      TF_ShapeAndTypeListSetShape(shapes, i, input->shape.dims, input->shape.rank);
    }
  }
  TFE_Op *op = new_op(request, of_same_type);
  if (ok()) TFE_InferShapes(op, shapes, constants, NULL, NULL, &inferred, NULL, status);
  outcome result = outcome_of_status();
  if (inferred) result.output_count = inferred->num_items;
  if (result.output_count > MAX_OUTPUTS) fail("%d shapes were inferred", result.output_count);
  for (int i = 0; i < result.output_count; i++) {
    shape *size = &result.outputs[i].shape;
    size->rank = inferred->items[i].num_dims;
    if (size->rank > MAX_RANK) fail("an inferred shape has rank %d", size->rank);
    for (int j = 0; j < size->rank; j++) size->dims[j] = inferred->items[i].dims[j];
  }
  if (inferred) TF_DeleteShapeAndTypeList(inferred);
  TF_DeleteShapeAndTypeList(shapes);
  TFE_DeleteOp(op);
  for (int i = 0; i < request->input_count; i++) {
    TFE_DeleteTensorHandle(of_same_type[i]);
    TF_DeleteTensor(constants[i]);
  }
  return result;
}

static outcome list_ops(void) {
  TF_Buffer *list = TF_GetAllOpList();
  array bytes = array_new(TF_UINT8, (shape){1, {(int64_t)list->length}});
  memcpy(bytes.data, list->data, list->length);
  TF_DeleteBuffer(list);
  return (outcome){.output_count = 1, .outputs = {bytes}};
}

outcome evaluate_on(const char *device, const call *request) {
  if (!status) status = TF_NewStatus();
  if (request->question == LIST_OPS) return list_ops();
  return request->question == EXECUTE ? execute(device, request) : infer_shapes(request);
}

outcome evaluate(const call *request) { return evaluate_on(NULL, request); }
