/* A recurrent layer multiplies each item of a list by the same weights, one in each round of a
 * loop. That reads all the weights for very few rows, and pushes the recurrent ones out of the
 * cache. So the kernel for TensorListGetItem and MatMul multiplies a block of items at once, and
 * leaves the products with the list for the rounds that follow. */
#include "devices/cpu/fusion/fusion.h"
#include "devices/cpu/fusion/passes.h"
#include "devices/cpu/linalg/product.h"
#include "ops/list/list.h"

enum { LIST, INDEX, WEIGHTS };

/* The data of a matrix_source is the first of the items. */
static void read_items(const void *data, int64_t member UNUSED, matrix_block block, char *to,
                       int64_t row_bytes) {
  const TF_Tensor *items = data;
  int64_t rows = tensor_dims(items)[0], depth = tensor_dims(items)[1];
  for (int64_t i = block.top; i < block.top + block.rows; i++, to += row_bytes)
    memcpy(to, (const float *)tensor_data(&items[i / rows]) + i % rows * depth + block.left,
           (size_t)block.columns * sizeof(float));
}

/* Makes the memo the products of the block that has item `index`. False if the items do not suit
 * that, or memory ran out. */
static bool multiply_block(const void *owner, TF_OpKernelContext *context, tensor_list *list,
                           int64_t index) {
  enum { BLOCK_ROWS = 192, BLOCK_ELEMENTS = 256 * 1024, LEAST_ITEMS = 4 };
  const TF_Tensor *weights = context->inputs[WEIGHTS], *wanted = &list->items[index];
  const packed_matrix *packed = packed_matrix_of(weights);
  int64_t depth = tensor_dims(weights)[0], columns = tensor_dims(weights)[1];
  if (!wanted->storage || wanted->rank != 2 || wanted->count == 0 ||
      tensor_dims(wanted)[1] != depth)
    return false;
  int64_t rows = tensor_dims(wanted)[0];
  int64_t most = loop_min(BLOCK_ROWS, BLOCK_ELEMENTS / columns) / rows;
  if (most < LEAST_ITEMS) return false;
  int64_t first = index - index % most, count = loop_min(most, list->count - first);
  const TF_Tensor *items = list->items + first;
  for (int64_t i = 0; i < count; i++)
    if (!items[i].storage || !shape_equal(tensor_shape(&items[i]), tensor_shape(wanted)))
      return false;

  list_memo *memo = &list->memo;
  list_drop_memo(list);
  tensor_layout layout;
  if (tensor_layout_init(&layout, TF_FLOAT, (shape){3, (int64_t[]){count, rows, columns}}, NULL) !=
          TF_OK ||
      tensor_init_host(&memo->value, &layout, NULL) != TF_OK)
    return false;
  product job = {TF_FLOAT,
                 {count * rows, depth, columns},
                 .b = packed ? packed->elements : tensor_data(weights),
                 .c = tensor_data(&memo->value),
                 .a_strides = {depth, 1},
                 .b_strides = {columns, 1},
                 .c_row_stride = columns};
  product_run_with(context, &job, NULL, 0,
                   (product_options){&(matrix_source){read_items, .data = items}, packed, NULL});
  memo->first = first;
  memo->owner = context->status.code == TF_OK ? owner : NULL;
  return true;
}

/* False if the inputs do not suit it. */
static bool read_ahead(const void *owner, TF_OpKernelContext *context) {
  const TF_Tensor *handle = context->inputs[LIST], *number = context->inputs[INDEX];
  if (handle->rank != 0 || number->rank != 0) return false;
  tensor_list *list = object_in(tensor_data(handle), &list_type);
  int64_t index = *(const int32_t *)tensor_data(number);
  /* No other thread may see the memo change. */
  if (!list || !storage_is_exclusive(handle->storage) ||
      !object_is_exclusive(tensor_data(handle)) || list->dtype != TF_FLOAT || index < 0 ||
      index >= list->count)
    return false;
  const list_memo *memo = &list->memo;
  bool is_ready = memo->owner == owner && index >= memo->first &&
                  index < memo->first + tensor_dims(&memo->value)[0];
  if (!is_ready && !multiply_block(owner, context, list, index)) return false;
  if (context->status.code != TF_OK) return true;
  shape dims = {2, tensor_dims(&memo->value) + 1};
  TF_Tensor *output = kernel_allocate_output(context, 0, dims);
  if (output)
    memcpy(tensor_data(output),
           (const float *)tensor_data(&memo->value) + (index - memo->first) * output->count,
           tensor_bytes(output));
  return true;
}

static void compute(void *state, TF_OpKernelContext *context) {
  if (!read_ahead(state, context)) fused_run_apart(state, context);
}

/* Whether it is an argument that a loop's body only reads once, and gives to the next round. */
static bool stays_through_loop(const compiler *self, const graph_value *value) {
  uint32_t position = value->node->id;
  return position < self->out->parameter_count && position < self->results->input_count &&
         self->results->inputs[position] == value && value->readers == 2;
}

TF_Code pass_read_ahead(compiler *self) {
  for (size_t id = 0; id < self->graph.nodes.count; id++) {
    graph_node *node = self->graph.nodes.items[id];
    if (!fusion_can_end_in(node) || !compiler_is_op(node, "MatMul") ||
        has_flag(node, "transpose_a") || has_flag(node, "transpose_b"))
      continue;
    graph_node *get = node->inputs[0]->node;
    const TF_Tensor *weights = compiler_constant(node->inputs[1]);
    fusion whole;
    fusion_init(&whole, self, node);
    if (!weights || weights->rank != 2 || weights->count == 0 ||
        !compiler_is_op(get, "TensorListGetItem") || !stays_through_loop(self, get->inputs[0]) ||
        !fusion_add(&whole, node) || !has_one_reader(get->outputs) || !fusion_add(&whole, get))
      continue;
    graph_value *inputs[] = {
        [LIST] = get->inputs[0], [INDEX] = get->inputs[1], [WEIGHTS] = node->inputs[1]};
    for (size_t i = 0; i < COUNT_OF(inputs); i++) fusion_input(&whole, inputs[i]);
    STATUS_RETURN_IF_ERROR(
        fusion_replace(&whole, compute, &(fused_kernel){0}, sizeof(fused_kernel)));
  }
  return TF_OK;
}
