/* The shapes of a graph's tensors. */
#include "attrs/rules.h"
#include "graph/editor/editor.h"

static bool is_whole(shape partial) {
  for (int i = 0; i < partial.rank; i++)
    if (partial.dims[i] == SHAPE_UNKNOWN) return false;
  return partial.rank != SHAPE_UNKNOWN;
}

static TF_Code set_shape(TF_Output output, shape value, TF_Status *status) {
  const TF_Operation *operation = output.oper;
  shape *kept = &editor_output_of(output)->shape;
  if (shape_equal(*kept, value)) return TF_OK;
  /* Most ops keep their first input's shape, and can share its dimensions. */
  if (operation->form->input_count) {
    shape first = editor_output_of(operation->inputs[0].from)->shape;
    if (shape_equal(first, value)) {
      *kept = first;
      return TF_OK;
    }
  }
  size_t size = (size_t)value.rank * sizeof(int64_t);
  int64_t *dims = arena_alloc(&operation->graph->memory, size);
  if (!dims) return status_no_memory(status);
  if (size) memcpy(dims, value.dims, size);
  *kept = (shape){value.rank, dims};
  return TF_OK;
}

TF_Code shapes_refine(TF_Output output, shape with, TF_Status *status) {
  shape_buffer merged;
  shape_buffer_set(&merged, editor_output_of(output)->shape);
  STATUS_RETURN_IF_ERROR(
      rule_merge_shape(&merged, with, "the known shape and the new one", status));
  return set_shape(output, shape_of(&merged), status);
}

/* Inference */

static TF_Code run_shape_function(TF_Operation *operation, const shape *shapes,
                                  const TF_Tensor *const *values, bool *out_is_whole,
                                  TF_Status *status) {
  const node_form *form = operation->form;
  TF_ShapeInferenceContext context;
  TF_Code code = shape_inference_run(&context, form->def, &form->attrs, shapes, values,
                                     form->input_count, status);
  *out_is_whole = true;
  for (int i = 0; i < form->output_count && code == TF_OK; i++) {
    code = shapes_refine((TF_Output){operation, i}, context.outputs[i], status);
    *out_is_whole &= is_whole(context.outputs[i]);
  }
  shape_inference_destroy(&context);
  return code;
}

/* Constants are at hand. Other values are computed only if the shapes are unknown without. */
static TF_Code find_values(const TF_Operation *operation, bool computes, const TF_Tensor **values,
                           bool *out_found, TF_Status *status) {
  *out_found = false;
  for (int i = 0; i < operation->form->input_count; i++) {
    TF_Output from = operation->inputs[i].from;
    if (editor_is(from.oper, "Const") == computes) continue;
    bool decides_shapes = editor_type_of(from) == TF_INT32 || editor_type_of(from) == TF_INT64 ||
                          editor_output_of(from)->shape.rank == 0;
    if (!decides_shapes) continue;
    STATUS_RETURN_IF_ERROR(evaluate_small(from, &values[i], status));
    *out_found |= values[i] != NULL;
  }
  return TF_OK;
}

/* The ops whose output has the shape that an input spells, so that a part of that helps too. */
static const struct shaped_op {
  const char *op;
  int input;
} shaped_ops[] = {{"Reshape", 1}, {"BroadcastTo", 1}, {"Fill", 0}};

static TF_Code use_partial_value(TF_Operation *operation, const shape *shapes,
                                 const TF_Tensor **values, TF_Status *status) {
  const struct shaped_op *row = shaped_ops, *end = shaped_ops + COUNT_OF(shaped_ops);
  while (row < end && !editor_is(operation, row->op)) row++;
  if (row == end || values[row->input]) return TF_OK;
  shape_buffer sizes;
  STATUS_RETURN_IF_ERROR(evaluate_sizes(operation->inputs[row->input].from, &sizes, status));
  STATUS_RETURN_IF_ERROR(shapes_refine((TF_Output){operation, 0}, shape_of(&sizes), status));

  int unknown = 0;
  for (int i = 0; i < sizes.rank; i++) unknown += sizes.dims[i] == SHAPE_UNKNOWN;
  if (unknown != 1 || !editor_is(operation, "Reshape")) return TF_OK;
  /* Reshape works one size out for itself, and takes -1 for it. */
  storage bytes = {.data = sizes.dims};
  TF_Tensor vector = {.storage = &bytes,
                      .count = sizes.rank,
                      .dtype = TF_INT64,
                      .rank = 1,
                      .inline_dims = {sizes.rank}};
  bool whole;
  return run_shape_function(operation, shapes, (const TF_Tensor *[]){values[0], &vector}, &whole,
                            status);
}

static TF_Code infer(TF_Operation *operation, shape *shapes, const TF_Tensor **values,
                     TF_Status *status) {
  for (int i = 0; i < operation->form->input_count; i++) {
    shapes[i] = editor_output_of(operation->inputs[i].from)->shape;
    values[i] = NULL;
  }
  /* Only the standard ops' shape functions can read values. */
  bool reads_values = !operation->form->def->origin, found, whole;
  if (reads_values) STATUS_RETURN_IF_ERROR(find_values(operation, false, values, &found, status));
  STATUS_RETURN_IF_ERROR(run_shape_function(operation, shapes, values, &whole, status));
  if (whole || !reads_values) return TF_OK;
  STATUS_RETURN_IF_ERROR(find_values(operation, true, values, &found, status));
  if (found) STATUS_RETURN_IF_ERROR(run_shape_function(operation, shapes, values, &whole, status));
  return whole ? TF_OK : use_partial_value(operation, shapes, values, status);
}

TF_Code shapes_infer(TF_Operation *operation, TF_Status *status) {
  const node_form *form = operation->form;
  if (form->is_function) return calls_infer(operation, status);
  if (!form->def->shape_fn) {
    if (!operation->graph->requires_shape_functions) return TF_OK;
    return status_invalid(status,
                          "%s has no shape function; TF_SetRequireShapeInferenceFns can allow that",
                          form->def->name);
  }
  size_t count = (size_t)form->input_count;
  shape *shapes = mem_alloc(count * (sizeof(shape) + sizeof(void *)));
  if (!shapes) return status_no_memory(status);
  TF_Code code = infer(operation, shapes, (const TF_Tensor **)(shapes + count), status);
  mem_free(shapes);
  if (code == TF_OK) code = calls_infer(operation, status);
  return code == TF_OK ? handles_infer(operation, status) : code;
}

/* Queries */

void TF_GraphSetTensorShape(TF_Graph *graph, TF_Output output, const int64_t *dims, int num_dims,
                            TF_Status *status) {
  bool has_rank = num_dims != SHAPE_UNKNOWN;
  shape given = has_rank ? (shape){num_dims, dims} : SHAPE_OF_UNKNOWN_RANK;
  if (!status_require(graph, "the graph", status) ||
      (has_rank && editor_check_count("a known rank", num_dims, status) != TF_OK) ||
      editor_check_output(graph, output, status) != TF_OK ||
      shape_check_partial(given, status) != TF_OK)
    return;
  editor_mark mark = editor_begin(graph);
  editor_commit(graph, &mark, shapes_refine(output, given, status));
}

/* Dimensions are never overwritten, so they can be read without the lock. */
static bool find_shape(TF_Graph *owner, TF_Output output, shape *out, TF_Status *status) {
  if (!status_require(owner, "the graph", status) ||
      editor_check_output(owner, output, status) != TF_OK)
    return false;
  editor_lock(owner);
  *out = editor_output_of(output)->shape;
  editor_unlock(owner);
  return true;
}

int TF_GraphGetTensorNumDims(TF_Graph *graph, TF_Output output, TF_Status *status) {
  shape known;
  return find_shape(graph, output, &known, status) ? known.rank : SHAPE_UNKNOWN;
}

void TF_GraphGetTensorShape(TF_Graph *graph, TF_Output output, int64_t *dims, int num_dims,
                            TF_Status *status) {
  shape known;
  if (!status_require(dims || num_dims <= 0, "the array of dimensions", status) ||
      !find_shape(graph, output, &known, status))
    return;
  if (num_dims != known.rank)
    status_format(status, TF_INVALID_ARGUMENT, "the shape is %s, so its rank is not %d",
                  SHAPE_STRING(known), num_dims);
  else if (num_dims > 0)
    memcpy(dims, known.dims, (size_t)num_dims * sizeof *dims);
}

void TF_SetRequireShapeInferenceFns(TF_Graph *graph, bool require) {
  if (!graph) return;
  editor_lock(graph);
  graph->requires_shape_functions = require;
  editor_unlock(graph);
}
