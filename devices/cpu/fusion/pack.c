#include "devices/cpu/fusion/pack.h"

#include "devices/cpu/fusion/fusion.h"
#include "devices/cpu/nn/convolution.h"
#include "graph/constant.h"
#include "runtime/resource/variable.h"

/* Finding what to pack */

typedef enum reader_kind { READER_PRODUCT, READER_CONVOLUTION, READER_TRANSPOSED } reader_kind;

/* A node's input 1, as the matrices that its engine multiplies by. */
typedef struct found_weights {
  reader_kind kind;
  matrix_stack stack;
} found_weights;

static bool measure_matrices(const graph_node *node, const char *transposes, matrix_stack *out) {
  shape dims = tensor_shape(node->inputs[1]->constant);
  if (dims.rank < 2) return false;
  out->is_transposed = has_flag(node, transposes);
  out->count = rule_span(dims, 0, dims.rank - 2);
  out->rows = rule_dim(dims, out->is_transposed ? -1 : -2);
  out->columns = rule_dim(dims, out->is_transposed ? -2 : -1);
  return true;
}

/* The engines serve any groups, but some only by unpacking the filter in every run. */
static bool measure_filter(const graph_node *node, reader_kind kind, matrix_stack *out) {
  const window_attrs *attrs = node->plan->state;
  const TF_Tensor *filter = node->inputs[1]->constant;
  shape images = kind == READER_TRANSPOSED ? node->outputs->shape : node->inputs[0]->shape;
  if (filter->rank != attrs->rank) return false;
  int64_t inputs = rule_dim(tensor_shape(filter), -2), outputs = rule_dim(tensor_shape(filter), -1);
  int64_t channels = images.rank == attrs->rank
                         ? images.dims[window_position(attrs, WINDOW_CHANNELS)]
                         : SHAPE_UNKNOWN;
  out->count = 1;
  out->columns = kind == READER_TRANSPOSED ? inputs : outputs;
  out->rows = filter->count / out->columns;
  if (channels == SHAPE_UNKNOWN) return inputs > 1; /* or else it is likely to be depthwise */
  int64_t groups = channels / inputs;
  return groups == 1 || (kind == READER_CONVOLUTION && groups > 1 && inputs > 1 &&
                         outputs / groups % packed_width(filter->dtype) == 0);
}

static TF_Code find_weights(compiler *self, graph_node *node, found_weights *out, bool *out_found) {
  static const struct {
    const char *op;
    reader_kind kind;
    const char *transposes;
  } readers[] = {
      {"MatMul", READER_PRODUCT, "transpose_b"},
      {"BatchMatMul", READER_PRODUCT, "adj_y"},
      {"BatchMatMulV2", READER_PRODUCT, "adj_y"},
      {"Conv2D", .kind = READER_CONVOLUTION},
      {"Conv3D", .kind = READER_CONVOLUTION},
      {"Conv2DBackpropInput", .kind = READER_TRANSPOSED},
      {"Conv3DBackpropInputV2", .kind = READER_TRANSPOSED},
  };
  *out_found = false;
  if (!compiler_may_replace(node) || node->where.device->driver || node->input_count < 2 ||
      node->where.kernel->kind != OPYARD_KIND_KERNEL)
    return TF_OK;
  const TF_Tensor *weights = compiler_constant(node->inputs[1]);
  if (!weights || weights->count == 0 || !dtype_set_has(DTYPES_FLOATING, weights->dtype))
    return TF_OK;
  size_t i = 0;
  while (i < COUNT_OF(readers) && !compiler_is_op(node, readers[i].op)) i++;
  if (i == COUNT_OF(readers)) return TF_OK;
  STATUS_RETURN_IF_ERROR(compiler_plan(self, node));
  *out = (found_weights){readers[i].kind, {weights->dtype, .elements = tensor_data(weights)}};
  *out_found = out->kind == READER_PRODUCT
                   ? measure_matrices(node, readers[i].transposes, &out->stack)
                   : measure_filter(node, out->kind, &out->stack);
  return TF_OK;
}

/* Whether to pack it */

static int64_t packed_bytes(const matrix_stack *stack) {
  return stack->count * stack->rows * stack->columns *
         (int64_t)dtype_size(workspace_dtype(stack->dtype));
}

/* Small weights stay in the first cache however they lie. Narrow ones would be mostly padding, and
 * if they are transposed, one row gets through them faster as they are. */
static bool gains(const matrix_stack *stack) {
  enum { LEAST_BYTES = 8 * 1024 };
  int64_t width = packed_width(stack->dtype);
  return packed_bytes(stack) >= LEAST_BYTES &&
         stack->columns >= (stack->is_transposed ? 2 * width : width / 2);
}

/* Counts the references to the weights' bytes that variables and their watch have, and gives them
 * `packed` in their place unless that is NULL. */
static size_t trade_with_variables(const compiler *self, const storage *original, storage *packed) {
  variable_watch *watch = self->out->linker->watch;
  if (!watch) return 0;
  return variable_watch_trade_bytes(watch, original, packed) +
         variable_trade_bytes(self->settings->resources, original, packed);
}

/* Whether the packed weights can take the place of the others for everyone, so that they cost no
 * memory. Variables can have them, since they unpack them when they must. */
static bool can_replace(const compiler *self, const graph_value *weights,
                        const found_weights *found) {
  const storage *bytes = weights->constant->storage;
  if (weights->readers > 1 || bytes->is_span || bytes->borrowed ||
      bytes->size != tensor_bytes(weights->constant))
    return false;
  size_t others =
      bytes->refs - 1 - constant_pool_holds(&self->out->linker->constants, weights->constant);
  return others == 0 || (found->kind != READER_TRANSPOSED && !dtype_is_half(weights->dtype) &&
                         others == trade_with_variables(self, bytes, NULL));
}

/* Packing it */

/* A session's graph keeps its constants as they were, and so does a context's function. A program
 * that is not a plan's adds at most so many bytes to those. */
enum { SESSION_BUDGET = 32 << 20 };

typedef struct packer {
  compiler *compiler;
  int64_t budget; /* in bytes */
  node_list sorted;
  /* By the id of the weights. Nodes with one signature read them in the same way. */
  struct packed_value {
    const graph_signature *reader;
    graph_value *value;
  } * packed;
} packer;

/* Adds a node whose output is the packed tensor, in the pool's copy. */
static TF_Code add_packed(packer *self, const graph_node *reader, const found_weights *found,
                          graph_value **out) {
  compiler *to = self->compiler;
  const TF_Tensor *weights = reader->inputs[1]->constant;
  STATUS_RETURN_IF_ERROR(
      graph_add_argument(&to->graph, reader->name, weights->dtype, reader->scope, out, to->status));
  compiler_remove((*out)->node);
  STATUS_RETURN_IF_ERROR(node_list_add(&self->sorted, (*out)->node, to->status));
  storage *bytes = found->kind == READER_TRANSPOSED ? transposed_pack(reader->plan, weights)
                                                    : packed_matrix_new(reader->plan, found->stack);
  if (!bytes) return status_no_memory(to->status);
  TF_Tensor packed = {0};
  tensor_layout layout = tensor_layout_of(weights);
  STATUS_RETURN_IF_ERROR(tensor_init(&packed, &layout, bytes, to->status));
  TF_Code code = constant_pool_share(&to->out->linker->constants, &packed, to->status);
  if (code == TF_OK) code = graph_set_constant(*out, &packed, to->status);
  tensor_clear(&packed);
  return code;
}

static TF_Code pack_weights(packer *self, graph_node *node) {
  compiler *in = self->compiler;
  found_weights found;
  bool is_found;
  STATUS_RETURN_IF_ERROR(find_weights(in, node, &found, &is_found));
  if (!is_found || !gains(&found.stack)) return TF_OK;
  graph_value *weights = node->inputs[1];
  struct packed_value *packed = &self->packed[graph_value_id(weights)];
  if (packed->reader != node->signature) {
    bool replaces = can_replace(in, weights, &found);
    int64_t cost = replaces ? 0 : packed_bytes(&found.stack);
    if (cost > self->budget) return TF_OK;
    self->budget -= cost;
    STATUS_RETURN_IF_ERROR(add_packed(self, node, &found, &packed->value));
    const TF_Tensor *made = packed->value->constant;
    if (replaces && packed_matrix_of(made)->header.unpack)
      trade_with_variables(in, weights->constant->storage, made->storage);
  }
  packed->reader = node->signature;
  if (weights->readers == 1) constant_pool_forget(&in->out->linker->constants, weights->constant);
  compiler_set_input(node, 1, packed->value);
  return TF_OK;
}

TF_Code pass_pack(compiler *self) {
  packer pass = {self, self->out->linker->is_for_plan ? INT64_MAX : SESSION_BUDGET,
                 .packed = mem_zeroed(self->graph.value_count, sizeof *pass.packed)};
  TF_Code code = pass.packed ? TF_OK : status_no_memory(self->status);
  for (size_t id = 0, count = self->graph.nodes.count; id < count && code == TF_OK; id++) {
    graph_node *node = self->graph.nodes.items[id];
    code = pack_weights(&pass, node);
    if (code == TF_OK) code = node_list_add(&pass.sorted, node, self->status);
  }
  if (code == TF_OK)
    compiler_reorder(self, pass.sorted);
  else
    mem_free((void *)pass.sorted.items);
  mem_free(pass.packed);
  return code;
}
