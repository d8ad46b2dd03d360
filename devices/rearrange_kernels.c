/* The kernels that are one strided copy of their input, or a few. */
#include "devices/shared_kernels.h"
#include "ops/rearrange.h"
#include "ops/slice.h"

/* From the first input. */
static void copy_into(TF_OpKernelContext *context, TF_Tensor *output, const strided_map *map) {
  (kernel_is_on_gpu(context) ? gpu_copy : cpu_copy)(context, output->dtype, tensor_data(output),
                                                    tensor_data(context->inputs[0]), map);
}

/* An empty result needs no map, so this sets it at once. */
static bool output_if_empty(TF_OpKernelContext *context, shape result) {
  int64_t count;
  if (shape_count(result, &count, &context->status) != TF_OK) return true;
  if (count == 0) kernel_allocate_output(context, 0, result);
  return count == 0;
}

static void output_mapped(TF_OpKernelContext *context, shape result, const strided_map *map) {
  const TF_Tensor *input = context->inputs[0];
  if (strided_map_keeps_order(map, input->count)) {
    kernel_view_output(context, 0, input, result);
    return;
  }
  TF_Tensor *output = kernel_allocate_output(context, 0, result);
  if (output) copy_into(context, output, map);
}

static void compute_transpose(void *state UNUSED, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  shape_buffer result;
  int order[SHAPE_MAX_RANK];
  if (transpose_rule(&inputs, &result, order, &context->status) != TF_OK ||
      output_if_empty(context, shape_of(&result)))
    return;
  strided_map map;
  strided_map_transpose(&map, tensor_shape(context->inputs[0]), order);
  output_mapped(context, shape_of(&result), &map);
}

static void output_box(TF_OpKernelContext *context, const slice_box *box) {
  if (output_if_empty(context, shape_of(&box->result))) return;
  strided_map map;
  strided_map_slice(&map, tensor_shape(context->inputs[0]), box->begins, box->steps, box->sizes);
  output_mapped(context, shape_of(&box->result), &map);
}

static void compute_slice(void *state UNUSED, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  slice_box box;
  if (slice_rule(&inputs, &box, &context->status) == TF_OK) output_box(context, &box);
}

static void *create_strided_slice(TF_OpKernelConstruction *construction) {
  slice_masks *masks = kernel_new_state(construction, sizeof *masks);
  if (masks) slice_read_masks(&construction->attrs, masks, &construction->status);
  return masks;
}

static void compute_strided_slice(void *masks, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  slice_box box;
  if (strided_slice_rule(&inputs, masks, &box, &context->status) == TF_OK)
    output_box(context, &box);
}

static void repeat_by_rule(TF_OpKernelContext *context, shape_rule rule) {
  rule_inputs inputs = kernel_rule_inputs(context);
  shape_buffer result;
  if (rule(&inputs, &result, &context->status) != TF_OK ||
      output_if_empty(context, shape_of(&result)))
    return;
  strided_map map;
  strided_map_repeat(&map, tensor_shape(context->inputs[0]), shape_of(&result));
  output_mapped(context, shape_of(&result), &map);
}

static void compute_tile(void *state UNUSED, TF_OpKernelContext *context) {
  repeat_by_rule(context, tile_rule);
}

static void compute_broadcast_to(void *state UNUSED, TF_OpKernelContext *context) {
  repeat_by_rule(context, broadcast_to_rule);
}

/* The margins along each dimension span the input's extent in those outside it, and the whole
 * output in those inside, so each element is written once. What is left is the input's place. */
static void pad_into(TF_OpKernelContext *context, TF_Tensor *output, const rule_ints *paddings,
                     const void *value) {
  const TF_Tensor *input = context->inputs[0];
  shape whole = tensor_shape(output);
  int64_t begins[SHAPE_MAX_RANK], sizes[SHAPE_MAX_RANK];
  strided_map map;
  for (int i = 0; i < whole.rank; i++) {
    begins[i] = 0;
    sizes[i] = whole.dims[i];
  }
  for (int64_t i = 0; i < whole.rank; i++) {
    for (int side = 0; side < 2; side++) {
      sizes[i] = rule_int_at(paddings, 2 * i + side);
      begins[i] = side ? whole.dims[i] - sizes[i] : 0;
      if (sizes[i] == 0) continue;
      strided_map_place(&map, whole, begins, sizes, true);
      if (!(kernel_is_on_gpu(context) ? gpu_spread : cpu_copy)(context, output->dtype,
                                                               tensor_data(output), value, &map))
        return;
    }
    begins[i] = rule_int_at(paddings, 2 * i);
    sizes[i] = tensor_dims(input)[i];
  }
  strided_map_place(&map, whole, begins, sizes, false);
  copy_into(context, output, &map);
}

static void compute_pad(void *state UNUSED, TF_OpKernelContext *context) {
  const TF_Tensor *input = context->inputs[0];
  rule_inputs inputs = kernel_rule_inputs(context);
  shape_buffer result;
  rule_ints paddings;
  if (pad_rule(&inputs, &result, &paddings, &context->status) != TF_OK) return;
  if (shape_equal(shape_of(&result), tensor_shape(input))) {
    kernel_share_output(context, 0, input);
    return;
  }
  TF_Tensor *output = kernel_allocate_output(context, 0, shape_of(&result));
  if (!output) return;
  const void *value = inputs.count > 2 ? tensor_data(context->inputs[2]) : &strided_zero;
  if (input->count == 0)
    kernel_fill(context, output, value);
  else
    pad_into(context, output, &paddings, value);
}

/* `T` names the attribute that must be one of `types`; NULL leaves it free. */
#define ROWS(T, types)                                                                          \
  {.op = "Transpose",                                                                           \
   .constraints = {{T, types}},                                                                 \
   .host_memory = {"perm"},                                                                     \
   KERNEL_MOVES(compute_transpose)},                                                            \
      {.op = "Slice",                                                                           \
       .constraints = {{T, types}},                                                             \
       .host_memory = {"begin", "size"},                                                        \
       KERNEL_MOVES(compute_slice)},                                                            \
      {.op = "StridedSlice",                                                                    \
       .constraints = {{T, types}},                                                             \
       .host_memory = {"begin", "end", "strides"},                                              \
       .code = {.create = create_strided_slice,                                                 \
                .compute = compute_strided_slice,                                               \
                .destroy = mem_free,                                                            \
                .ignores_float_mode = true}},                                                   \
      {.op = "Tile",                                                                            \
       .constraints = {{T, types}},                                                             \
       .host_memory = {"multiples"},                                                            \
       KERNEL_MOVES(compute_tile)},                                                             \
      {.op = "BroadcastTo",                                                                     \
       .constraints = {{T, types}},                                                             \
       .host_memory = {"shape"},                                                                \
       KERNEL_MOVES(compute_broadcast_to)},                                                     \
      {.op = "Pad",                                                                             \
       .constraints = {{"T", STRIDED_DTYPES_WITH_ZERO & (types)}},                              \
       .host_memory = {"paddings"},                                                             \
       KERNEL_MOVES(compute_pad)},                                                              \
  {                                                                                             \
    .op = "PadV2", .constraints = {{T, types}}, .host_memory = {"paddings", "constant_values"}, \
    KERNEL_MOVES(compute_pad)                                                                   \
  }

static const kernel_row cpu_rows[] = {ROWS(NULL, DTYPES_ALL)};
static const kernel_row gpu_rows[] = {ROWS("T", GPU_MOVED_TYPES)};

KERNEL_TABLE(cpu_rearrange_kernels, cpu_rows);
KERNEL_TABLE(gpu_rearrange_kernels, gpu_rows);
