/* The life of a TFE_Op: its name, device and inputs. */
#include "runtime/eager/op.h"

#include "attrs/shape_inference.h"
#include "attrs/signature.h"
#include "registry/memo.h"
#include "runtime/async/cancellation.h"
#include "runtime/eager/callee.h"

static inline void start(TFE_Op *op, op_entry *entry, callee *function,
                         const device_name *request) {
  op->def = op_entry_def(entry);
  op->request = request;
  op->cancellation = NULL;
  op->callee = function;
  op->next_arg = function && !function->is_op ? OP_NOT_INFERRING : 0;
  builder_init(&op->builder, entry->registry, entry);
}

static NOINLINE void end(TFE_Op *op) {
  op_drop_inputs(op);
  if (UNLIKELY((uintptr_t)op->cancellation | (uintptr_t)op->callee)) {
    cancellation_release(op->cancellation);
    callee_release(op->callee);
  }
  builder_destroy(&op->builder);
}

static ALWAYS_INLINE TFE_Op *init(TFE_Op *op, TFE_Context *context, op_entry *entry,
                                  callee *function) {
  op->context = context;
  op->context_serial = atomic_load_explicit(&context->serial, memory_order_relaxed);
  op_forget_inputs(op);
  op->input_capacity = OP_INLINE_INPUTS;
  op->inputs = op->inline_inputs;
  start(op, entry, function, &device_name_any);
  registry_retain(entry->registry);
  return op;
}

/* The functions that every call makes each have a short way for the usual case, which needs no
 * frame, and a general one. */

static NOINLINE TFE_Op *new_any_op(TFE_Context *ctx, const char *name, TF_Status *status) {
  callee *function;
  op_entry *entry = callee_or_op(ctx, name, &function, status);
  TFE_Op *op = entry ? pool_take(sizeof *op) : NULL;
  if (op) return init(op, ctx, entry, function);
  callee_release(function);
  if (entry) status_no_memory(status);
  return NULL;
}

TFE_Op *TFE_NewOp(TFE_Context *ctx, const char *op_or_function_name, TF_Status *status) {
  if (!status_require(ctx && op_or_function_name, "the context or the op's name", status))
    return NULL;
  op_entry *entry = registry_find_again(ctx->registry, op_or_function_name);
  TFE_Op *op = LIKELY(op_entry_is_taken(entry)) ? pool_take_kept(sizeof *op) : NULL;
  return LIKELY(op) ? init(op, ctx, entry, NULL) : new_any_op(ctx, op_or_function_name, status);
}

/* For a spelling that is not kept for good. An op has a node only to hold such a name. */
static COLD TF_Code parse_request(const char *spelling, const device_name **out,
                                  builder_node **out_node, TF_Status *status) {
  builder_node *node = mem_zeroed(1, sizeof *node);
  if (!node) return status_no_memory(status);
  TF_Code code = device_name_parse(&node->request, spelling, out, status);
  if (code == TF_OK)
    *out_node = node;
  else
    builder_free_node(node);
  return code;
}

NOINLINE TF_Code op_parse_request(TFE_Op *op, const char *spelling, TF_Status *status) {
  builder_node *earlier = op->builder.node;
  STATUS_RETURN_IF_ERROR(parse_request(spelling, &op->request, &op->builder.node, status));
  if (earlier) builder_free_node(earlier);
  return TF_OK;
}

void TFE_OpReset(TFE_Op *op_to_reset, const char *op_or_function_name, const char *raw_device_name,
                 TF_Status *status) {
  if (!status_require(op_to_reset && op_or_function_name, "the op or its name", status) ||
      op_check_context(op_to_reset, status) != TF_OK)
    return;
  callee *function;
  op_entry *entry = callee_or_op(op_to_reset->context, op_or_function_name, &function, status);
  const device_name *request = device_name_find(raw_device_name);
  builder_node *node = NULL;
  if (!entry ||
      (UNLIKELY(!request) && parse_request(raw_device_name, &request, &node, status) != TF_OK)) {
    callee_release(function);
    return;
  }
  end(op_to_reset);
  start(op_to_reset, entry, function, request);
  op_to_reset->builder.node = node;
}

static void free_input_array(TFE_Op *op) {
  if (UNLIKELY(op->inputs != op->inline_inputs))
    pool_give(op->inputs, (size_t)op->input_capacity * sizeof(void *));
}

static NOINLINE void delete_any_op(TFE_Op *op) {
  end(op);
  free_input_array(op);
  if (UNLIKELY(!op->builder.registry->is_default)) opyard_registry_release(op->builder.registry);
  pool_give(op, sizeof *op);
}

void TFE_DeleteOp(TFE_Op *op) {
  if (!op) return;
  if (LIKELY(!((uintptr_t)op->cancellation | (uintptr_t)op->callee | (unsigned)op->input_count) &&
             op->inputs == op->inline_inputs && builder_holds_nothing(&op->builder)))
    pool_give(op, sizeof *op);
  else
    delete_any_op(op);
}

const char *TFE_OpGetName(const TFE_Op *op, TF_Status *status) {
  return status_require(op, "the op", status) ? op->def->name : NULL;
}

TFE_Context *TFE_OpGetContext(const TFE_Op *op, TF_Status *status) {
  return status_require(op, "the op", status) && op_check_context(op, status) == TF_OK ? op->context
                                                                                       : NULL;
}

void TFE_OpSetDevice(TFE_Op *op, const char *device_name, TF_Status *status) {
  if (status_require(op, "the op", status)) op_set_request(op, device_name, status);
}

const char *TFE_OpGetDevice(const TFE_Op *op, TF_Status *status) {
  return status_require(op, "the op", status) ? op->request->canonical : NULL;
}

void TFE_OpSetCancellationManager(TFE_Op *op, TFE_CancellationManager *cancellation_manager,
                                  TF_Status *status) {
  if (!status_require(op, "the op", status)) return;
  TFE_CancellationManager *previous = op->cancellation;
  op->cancellation = cancellation_retain(cancellation_manager);
  cancellation_release(previous);
}

TFE_CancellationManager *opyard_op_cancellation_manager(const TFE_Op *op) {
  return op ? op->cancellation : NULL;
}

static NOINLINE TF_Code grow_inputs(TFE_Op *op, int extra, TF_Status *status) {
  if (extra > SIGNATURE_MAX_TENSORS - op->input_count)
    return status_invalid(status, "an op can have at most %d inputs", SIGNATURE_MAX_TENSORS);
  int capacity = op->input_capacity;
  while (capacity < op->input_count + extra) capacity *= 2;
  TF_Tensor **inputs = pool_take((size_t)capacity * sizeof(void *));
  if (!inputs) return status_no_memory(status);
  memcpy(inputs, op->inputs, (size_t)op->input_count * sizeof(void *));
  free_input_array(op);
  op->inputs = inputs;
  op->input_capacity = capacity;
  return TF_OK;
}

/* Makes room for the next argument's tensors, and finds the argument if the op can still tell. */
static inline TF_Code prepare_argument(TFE_Op *op, int tensors, const op_arg **out,
                                       TF_Status *status) {
  if (UNLIKELY(op->next_arg == op->def->input_count))
    return status_invalid(status, "%s takes %d input arguments, and already has them",
                          op->def->name, op->def->input_count);
  *out = op->next_arg == OP_NOT_INFERRING ? NULL : &op->def->inputs[op->next_arg];
  return LIKELY(tensors <= op->input_capacity - op->input_count) ? TF_OK
                                                                 : grow_inputs(op, tensors, status);
}

static inline void note_input(TFE_Op *op, const TFE_TensorHandle *input) {
  op->input_states |= handle_state(input);
  if (UNLIKELY(input->dtype == TF_RESOURCE)) op->pin = &handle_resource_device(input)->pin;
}

static inline void retain_input(TFE_TensorHandle *input) {
  if (is_only_thread())
    refcount_retain(&input->refs);
  else
    spare_refs_retain(input);
}

static inline void append_input(TFE_Op *op, TFE_TensorHandle *input) {
  op->inputs[op->input_count++] = &input->tensor;
  note_input(op, input);
  retain_input(input);
}

void op_replace_input(TFE_Op *op, int index, TFE_TensorHandle *replacement) {
  handle_release(handle_of(op->inputs[index]));
  op->inputs[index] = &replacement->tensor;
  note_input(op, replacement);
}

static NOINLINE void add_any_input(TFE_Op *op, TFE_TensorHandle *input, TF_Status *status) {
  const op_arg *arg;
  if (prepare_argument(op, 1, &arg, status) != TF_OK) return;
  if (UNLIKELY(!arg || arg->number_attr || arg->type_list_attr)) {
    op->next_arg = OP_NOT_INFERRING; /* nothing says where a list that is fed one by one ends */
  } else {
    if (arg->type_attr && attr_set_add_borrowed(&op->builder.attrs, arg->type_attr,
                                                attr_type(input->dtype), status) != TF_OK)
      return;
    op->next_arg++;
  }
  append_input(op, input);
}

/* Counts the next argument as given, if it is a single tensor, and its type is fixed, is the first
 * attribute, or can become that. */
static ALWAYS_INLINE bool take_plain_argument(TFE_Op *op, TF_DataType dtype) {
  if ((unsigned)op->next_arg >= (unsigned)op->def->input_count) return false;
  const op_arg *arg = &op->def->inputs[op->next_arg];
  attr_set *attrs = &op->builder.attrs;
  if ((uintptr_t)arg->number_attr | (uintptr_t)arg->type_list_attr) return false;
  if (arg->type_attr && attrs->count == 0)
    attr_set_append(attrs, arg->type_attr, attr_type(dtype));
  else if (arg->type_attr && attrs->entries->name != arg->type_attr)
    return false;
  op->next_arg++;
  return true;
}

void TFE_OpAddInput(TFE_Op *op, TFE_TensorHandle *input, TF_Status *status) {
  if (!handle_require(input, status) || !status_require(op, "the op", status)) return;
  if (UNLIKELY(op->input_count == op->input_capacity || input->dtype == TF_RESOURCE ||
               !take_plain_argument(op, input->dtype))) {
    add_any_input(op, input, status);
    return;
  }
  op->inputs[op->input_count++] = &input->tensor;
  op->input_states |= handle_state(input);
  retain_input(input);
}

static TF_Code infer_from_list(TFE_Op *op, const op_arg *arg, TFE_TensorHandle **inputs, int count,
                               TF_Status *status) {
  size_t size = (size_t)count * sizeof(TF_DataType);
  TF_DataType *dtypes = pool_take(size);
  if (!dtypes) return status_no_memory(status);
  for (int i = 0; i < count; i++) dtypes[i] = inputs[i]->dtype;
  TF_Code code = signature_infer_from_list(op->def, arg, dtypes, count, &op->builder.attrs, status);
  pool_give(dtypes, size);
  return code;
}

void TFE_OpAddInputList(TFE_Op *op, TFE_TensorHandle **inputs, int num_inputs, TF_Status *status) {
  if (!status_require(op && (inputs || num_inputs <= 0), "the op or the list", status)) return;
  if (num_inputs < 0) {
    status_format(status, TF_INVALID_ARGUMENT, "a list cannot have %d inputs", num_inputs);
    return;
  }
  for (int i = 0; i < num_inputs; i++)
    if (!handle_require(inputs[i], status)) return;
  const op_arg *arg;
  if (prepare_argument(op, num_inputs, &arg, status) != TF_OK) return;
  if (arg) {
    /* As in TensorFlow, a list that is given for a single tensor is an error, but is added. */
    if (infer_from_list(op, arg, inputs, num_inputs, status) != TF_OK && op_arg_length_attr(arg))
      return;
    op->next_arg++;
  }
  for (int i = 0; i < num_inputs; i++) append_input(op, inputs[i]);
}

int TFE_OpGetFlatInputCount(const TFE_Op *op, TF_Status *status) {
  return status_require(op, "the op", status) ? op->input_count : -1;
}

TFE_TensorHandle *TFE_OpGetFlatInput(const TFE_Op *op, int index, TF_Status *status) {
  if (!status_require(op, "the op", status)) return NULL;
  if (index >= 0 && index < op->input_count) return handle_of(op->inputs[index]);
  status_format(status, TF_INVALID_ARGUMENT, "there is no input %d among %d", index,
                op->input_count);
  return NULL;
}

static int argument_length(const TFE_Op *op, const op_arg *args, int count, const char *name,
                           TF_Status *status) {
  int first, stop, unused;
  const op_def *def = op->def;
  const attr_set *attrs = &op->builder.attrs;
  /* As in TensorFlow, the lengths on the other side must be known too. */
  if (signature_count(def, attrs, def->inputs, def->input_count, &unused, status) != TF_OK ||
      signature_count(def, attrs, def->outputs, def->output_count, &unused, status) != TF_OK ||
      signature_range(def, attrs, args, count, name, &first, &stop, status) != TF_OK)
    return -1;
  return stop - first;
}

int TFE_OpGetInputLength(TFE_Op *op, const char *input_name, TF_Status *status) {
  if (!status_require(op && input_name, "the op or the name", status)) return -1;
  return argument_length(op, op->def->inputs, op->def->input_count, input_name, status);
}

int TFE_OpGetOutputLength(TFE_Op *op, const char *output_name, TF_Status *status) {
  if (!status_require(op && output_name, "the op or the name", status)) return -1;
  return argument_length(op, op->def->outputs, op->def->output_count, output_name, status);
}

void TFE_InferShapes(TFE_Op *op, TF_ShapeAndTypeList *input_shapes, TF_Tensor **input_tensors,
                     TF_ShapeAndTypeList *input_tensor_as_shapes UNUSED,
                     TF_ShapeAndTypeList **input_resource_shapes_and_types UNUSED,
                     TF_ShapeAndTypeList **output_shapes,
                     TF_ShapeAndTypeList ***output_resource_shapes_and_types UNUSED,
                     TF_Status *status) {
  if (status_require(op && input_shapes && output_shapes, "the op or a list of shapes", status) &&
      builder_check_error(&op->builder, status) == TF_OK)
    shape_list_infer(op->def, &op->builder.attrs, input_shapes,
                     (const TF_Tensor *const *)input_tensors, output_shapes, status);
}
