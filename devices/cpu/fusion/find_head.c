/* Finding the heads of fused convolutions in a graph. */
#include "devices/cpu/fusion/head.h"

static bool find_center(const graph_node *node, stage_kind *out) {
  static const struct {
    const char *op;
    stage_kind kind;
    const char *transposes[2];
  } centers[] = {
      {"Conv2D", .kind = STAGE_CONVOLUTION},
      {"DepthwiseConv2dNative", .kind = STAGE_CONVOLUTION},
      {"Conv3D", .kind = STAGE_CONVOLUTION},
      {"Conv2DBackpropInput", .kind = STAGE_TRANSPOSED},
      {"Conv3DBackpropInputV2", .kind = STAGE_TRANSPOSED},
      {"MatMul", STAGE_PRODUCT, {"transpose_a", "transpose_b"}},
      {"BatchMatMulV2", STAGE_BATCHED_PRODUCT, {"adj_x", "adj_y"}},
  };
  if (!fusion_can_end_in(node) || node->input_count < 2) return false;
  const TF_Tensor *weights = compiler_constant(node->inputs[1]);
  if (!weights || weights->count == 0) return false;
  for (size_t i = 0; i < COUNT_OF(centers); i++) {
    if (!compiler_is_op(node, centers[i].op)) continue;
    const char *const *transposes = centers[i].transposes;
    *out = centers[i].kind;
    if (!transposes[0]) return weights->rank >= WINDOW_IMAGES && has_channels_last(node);
    return weights->rank == 2 && !has_flag(node, transposes[0]) &&
           (packed_matrix_of(weights) || !has_flag(node, transposes[1]));
  }
  return false;
}

bool head_can_center_on(const graph_node *node) { return find_center(node, &(stage_kind){0}); }

static uint32_t source_index(stage_kind kind) { return kind == STAGE_TRANSPOSED ? 2 : 0; }

/* A walk from a head's last node to its first. */
typedef struct walk {
  graph_node *next; /* NULL where something else needs that node too */
  found_head *found;
} walk;

static void take(walk *self, stage_kind kind) {
  graph_node *node = self->next;
  found_head *found = self->found;
  found->nodes[found->stage_count] = node;
  found->kinds[found->stage_count++] = kind;
  const graph_value *input = found->source = node->inputs[source_index(kind)];
  bool is_private = has_one_reader(input) && input->node->where.device == node->where.device;
  self->next = is_private ? input->node : NULL;
}

static bool take_op(walk *self, const char *op, stage_kind kind) {
  if (!self->next || !compiler_is_op(self->next, op)) return false;
  take(self, kind);
  return true;
}

/* Only the Squeeze that takes away the height of a row of pixels. */
static void take_squeeze(walk *self) {
  if (!self->next || !compiler_is_op(self->next, "Squeeze")) return;
  const attr_value *axes = attr_set_lookup(&self->next->signature->attrs, "squeeze_dims");
  if (axes && attr_length(*axes) == 1 &&
      (attr_items(*axes)->bits == 1 || attr_items(*axes)->bits == 1 - WINDOW_IMAGES))
    take(self, STAGE_SQUEEZE);
}

static bool is_padded(const graph_node *expand) {
  const graph_value *input = expand->inputs[0];
  return has_one_reader(input) && compiler_is_op(input->node, "Pad");
}

static bool has_unit_steps(const graph_node *node) {
  const attr_set *attrs = &node->signature->attrs;
  const attr_value *strides = attr_set_lookup(attrs, "strides");
  const attr_value *paddings = attr_set_lookup(attrs, "explicit_paddings");
  bool has = strides && !(paddings && attr_length(*paddings) > 0);
  for (size_t i = 0; has && i < attr_length(*strides); i++) has = attr_items(*strides)[i].bits == 1;
  return has;
}

static void measure_weights(const graph_node *center, stage_kind kind, found_head *out) {
  const TF_Tensor *weights = center->inputs[1]->constant;
  const packed_matrix *packed = packed_matrix_of(weights);
  int64_t inputs = rule_dim(tensor_shape(weights), -2),
          outputs = rule_dim(tensor_shape(weights), -1);
  bool is_depthwise = out->is_depthwise = compiler_is_op(center, "DepthwiseConv2dNative");
  out->columns = kind == STAGE_TRANSPOSED ? inputs
                 : packed                 ? packed->columns
                 : is_depthwise           ? inputs * outputs
                                          : outputs;
  bool is_pointwise =
      kind == STAGE_CONVOLUTION
          ? !is_depthwise && weights->count == inputs * outputs && has_unit_steps(center)
          : kind != STAGE_TRANSPOSED;
  if (is_pointwise && out->nodes[out->stage_count - 1] == center)
    out->pointwise_channels = weights->count / out->columns;
}

bool find_head(graph_node *last, found_head *out) {
  walk self = {last, out};
  out->stage_count = 0;
  out->pointwise_channels = 0;
  take_op(&self, "Reshape", STAGE_RESHAPE);
  int reshapes = out->stage_count;
  take_squeeze(&self);
  bool is_dilated = take_op(&self, "BatchToSpaceND", STAGE_TO_SPACE);
  if (is_dilated) take_squeeze(&self);

  stage_kind kind;
  graph_node *center = self.next;
  if (!center || !find_center(center, &kind)) return false;
  if (kind != STAGE_CONVOLUTION &&
      (is_dilated || (kind != STAGE_TRANSPOSED && out->stage_count > reshapes)))
    return false;
  take(&self, kind);
  out->center = center;

  if (kind == STAGE_CONVOLUTION) {
    if (self.next && compiler_is_op(self.next, "ExpandDims") &&
        (is_dilated || is_padded(self.next)))
      take(&self, STAGE_EXPAND);
    if (is_dilated && !take_op(&self, "SpaceToBatchND", STAGE_TO_BATCH)) return false;
    take_op(&self, "Pad", STAGE_PAD);
  }
  measure_weights(center, kind, out);
  return true;
}

TF_Code found_head_compile(const found_head *self, fusion *in, head *out) {
  out->stage_count = self->stage_count;
  for (int i = 0; i < self->stage_count; i++) {
    graph_node *node = self->nodes[i];
    head_stage *stage = &out->stages[self->stage_count - 1 - i];
    STATUS_RETURN_IF_ERROR(compiler_plan(in->from, node));
    *stage = (head_stage){self->kinds[i], .attrs = node->plan->state};
    for (uint32_t k = 0, count = 0; k < node->input_count; k++)
      if (k != source_index(stage->kind))
        stage->others[count++] = fusion_input(in, node->inputs[k]);
  }
  return TF_OK;
}
