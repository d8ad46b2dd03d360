/* Finding attention in a graph. The search goes backwards, from the result. */
#include "attrs/rules.h"
#include "devices/cpu/fusion/attention.h"
#include "devices/cpu/fusion/passes.h"
#include "ops/linalg/einsum.h"

typedef struct found_edit {
  graph_node *node;
  graph_value *operands[BROADCAST_MAX_OPERANDS]; /* NULL for the scores */
} found_edit;

typedef struct search {
  fusion whole;
  fused_attention made;
  int edit_count, edits_after_softmax;
  found_edit edits[ATTENTION_MAX_EDITS]; /* from the last to the first */
  graph_value *inputs[ATTENTION_RESULT];
} search;

/* Products */

static bool is_product(const graph_node *node) {
  return node->input_count == 2 &&
         (compiler_is_op(node, "BatchMatMulV2") || compiler_is_op(node, "BatchMatMul") ||
          compiler_is_op(node, "Einsum"));
}

/* The labels of both inputs and of the output, as Einsum has them. */
static bool read_terms(const graph_node *node, int rank, einsum_term *terms) {
  einsum_equation equation = {2, {{rank, -1, "bcik"}, {rank, -1, "bckj"}, {rank, -1, "bcij"}}};
  bool is_einsum = compiler_is_op(node, "Einsum");
  if (is_einsum && (einsum_read_equation(&node->signature->attrs, &equation, NULL) != TF_OK ||
                    equation.input_count != 2))
    return false;
  if (has_flag(node, "adj_x")) memcpy(equation.terms[0].labels, "bcki", ATTENTION_MAX_RANK);
  if (has_flag(node, "adj_y")) memcpy(equation.terms[1].labels, "bcjk", ATTENTION_MAX_RANK);
  for (int i = 0; i <= EINSUM_OUTPUT; i++) {
    terms[i] = equation.terms[i];
    if (terms[i].count != rank || terms[i].ellipsis >= 0) return false;
    if (!is_einsum)
      memmove(terms[i].labels, terms[i].labels + ATTENTION_MAX_RANK - rank, (size_t)rank);
  }
  return true;
}

/* Whether a term has just the batch's labels of `scores`, and `row` and `column`. */
static bool find_axes(const einsum_term *term, const einsum_term *scores, uint8_t row,
                      uint8_t column, matrix_axes *out) {
  unsigned seen = 0;
  for (int i = 0, rank = term->count; i < rank; i++) {
    uint8_t label = i < rank - 2 ? scores->labels[i] : i == rank - 2 ? row : column;
    const uint8_t *found = memchr(term->labels, label, (size_t)rank);
    if (!found) return false;
    out->of[i] = (int)(found - term->labels);
    seen |= 1U << out->of[i];
  }
  return __builtin_popcount(seen) == term->count;
}

/* The last label of a term that the scores lack, or else one that they have. */
static uint8_t own_label(const einsum_term *term, const einsum_term *scores) {
  int i = term->count - 1;
  while (i > 0 && memchr(scores->labels, term->labels[i], (size_t)scores->count)) i--;
  return term->labels[i];
}

static bool take_scores_product(search *self, graph_node *node) {
  const int rank = self->made.rank;
  einsum_term terms[EINSUM_OUTPUT + 1];
  if (!read_terms(node, rank, terms)) return false;
  const einsum_term *scores = &terms[EINSUM_OUTPUT];
  uint8_t query = scores->labels[rank - 2], key = scores->labels[rank - 1],
          depth = own_label(terms, scores);
  int first = memchr(terms[0].labels, query, (size_t)rank) ? 0 : 1;
  self->inputs[ATTENTION_QUERIES] = node->inputs[first];
  self->inputs[ATTENTION_KEYS] = node->inputs[!first];
  return query != key &&
         find_axes(&terms[first], scores, query, depth, &self->made.axes[ATTENTION_QUERIES]) &&
         find_axes(&terms[!first], scores, depth, key, &self->made.axes[ATTENTION_KEYS]) &&
         fusion_add(&self->whole, node);
}

/* The scores are input `side`. */
static bool take_values_product(search *self, graph_node *node, int side) {
  const int rank = self->made.rank;
  einsum_term terms[EINSUM_OUTPUT + 1];
  if (!read_terms(node, rank, terms)) return false;
  const einsum_term *scores = &terms[side];
  uint8_t query = scores->labels[rank - 2], key = scores->labels[rank - 1],
          width = own_label(&terms[!side], scores);
  self->inputs[ATTENTION_VALUES] = node->inputs[!side];
  return query != key &&
         find_axes(&terms[!side], scores, key, width, &self->made.axes[ATTENTION_VALUES]) &&
         find_axes(&terms[EINSUM_OUTPUT], scores, query, width,
                   &self->made.axes[ATTENTION_RESULT]) &&
         fusion_add(&self->whole, node);
}

/* Edits */

static bool can_edit(const graph_node *node) {
  if (compiler_is_op(node, "SelectV2")) return true;
  const elementwise_op *op = elementwise_op_of(node);
  return op && (node->input_count == 1 || op->shapes == MAP_BROADCASTS);
}

/* Keras joins a mask with trues of the scores' shape, which leaves it as it is. */
static graph_value *plain_mask(fusion *into, graph_value *mask, const graph_value *scores) {
  graph_node *both = mask->node;
  if (!compiler_is_op(both, "LogicalAnd") || !compiler_is_op(both->inputs[0]->node, "Fill"))
    return mask;
  graph_node *fill = both->inputs[0]->node, *dims = fill->inputs[0]->node;
  const TF_Tensor *flag = compiler_constant(fill->inputs[1]);
  return flag && flag->rank == 0 && *(const uint8_t *)tensor_data(flag) &&
                 compiler_is_op(dims, "Shape") && dims->inputs[0] == scores &&
                 fusion_add(into, both) && fusion_add(into, fill) && fusion_add(into, dims)
             ? both->inputs[1]
             : mask;
}

/* Takes a node whose input `side` is the scores. */
static bool take_edit(search *self, graph_node *node, uint32_t side) {
  if (self->edit_count == ATTENTION_MAX_EDITS || !fusion_add(&self->whole, node)) return false;
  found_edit *edit = &self->edits[self->edit_count++];
  edit->node = node;
  for (uint32_t k = 0; k < node->input_count; k++)
    edit->operands[k] = node->inputs[k] == node->inputs[side]
                            ? NULL
                            : plain_mask(&self->whole, node->inputs[k], node->inputs[side]);
  return true;
}

/* Takes the nodes that make the scores, back to their product. */
static bool trace_scores(search *self, const graph_value *scores, bool is_normalized) {
  graph_node *node = scores->node;
  if (!fusion_can_end_in(node) || !fusion_owns(&self->whole, scores)) return false;
  if (!is_normalized && is_product(node)) return take_scores_product(self, node);
  if (is_normalized && compiler_is_op(node, "Softmax")) {
    self->edits_after_softmax = self->edit_count;
    return fusion_add(&self->whole, node) && trace_scores(self, node->inputs[0], false);
  }
  const int node_count = self->whole.node_count, edit_count = self->edit_count;
  for (uint32_t side = 0; can_edit(node) && side < node->input_count; side++) {
    if (take_edit(self, node, side) && trace_scores(self, node->inputs[side], is_normalized))
      return true;
    self->whole.node_count = node_count;
    self->edit_count = edit_count;
  }
  return false;
}

/* Transposes */

/* Gives the input's dimension for each of the output's. */
static bool read_transpose(const graph_node *node, int rank, int *out) {
  const TF_Tensor *order =
      compiler_is_op(node, "Transpose") ? compiler_constant(node->inputs[1]) : NULL;
  rule_ints list;
  unsigned seen = 0;
  if (!order ||
      rule_read_ints(&(rule_inputs){NULL, &order, 1}, 0, 1, 1, "", &list, NULL) != TF_OK ||
      list.count != rank)
    return false;
  for (int i = 0; i < rank; i++) {
    if (rule_int_at(&list, i) < 0 || rule_int_at(&list, i) >= rank) return false;
    out[i] = (int)rule_int_at(&list, i);
    seen |= 1U << out[i];
  }
  return seen + 1 == 1U << rank;
}

static bool is_scaled_transpose(const graph_node *node) {
  if (!compiler_is_op(node, "Mul") && !compiler_is_op(node, "RealDiv")) return false;
  const TF_Tensor *scale = compiler_constant(node->inputs[1]);
  return scale && scale->rank == 0 && compiler_is_op(node->inputs[0]->node, "Transpose");
}

/* A scale between a Transpose and the first product is applied to the scores instead. */
static void take_transposes(search *self, int which) {
  graph_value **input = &self->inputs[which];
  int order[ATTENTION_MAX_RANK], *axes = self->made.axes[which].of;
  for (; has_one_reader(*input); *input = (*input)->node->inputs[0]) {
    graph_node *node = (*input)->node;
    if (which != ATTENTION_VALUES && is_scaled_transpose(node) && take_edit(self, node, 0))
      continue;
    if (!read_transpose(node, self->made.rank, order) || !fusion_add(&self->whole, node)) return;
    for (int i = 0; i < self->made.rank; i++) axes[i] = order[axes[i]];
  }
}

/* The pass */

static bool find_attention(search *self, graph_node *last, int side) {
  graph_node *node = compiler_is_op(last, "Transpose") ? last->inputs[0]->node : last;
  int rank = self->made.rank = last->outputs->shape.rank, order[ATTENTION_MAX_RANK];
  self->whole.node_count = self->edit_count = 0;
  if (rank < 3 || rank > ATTENTION_MAX_RANK || !is_product(node) ||
      !fusion_add(&self->whole, last) || !take_values_product(self, node, side) ||
      !trace_scores(self, node->inputs[side], true) ||
      (node != last && !read_transpose(last, rank, order)))
    return false;
  int *axes = self->made.axes[ATTENTION_RESULT].of;
  for (int i = 0; node != last && i < rank; i++) {
    int place = 0;
    while (order[place] != axes[i]) place++;
    axes[i] = place;
  }
  for (int i = 0; i < ATTENTION_RESULT; i++) take_transposes(self, i);
  if (axes[rank - 1] != rank - 1 || !fusion_owns_all(&self->whole, 0, last->outputs)) return false;

  /* The scores must not be read again as anything else. */
  for (int i = 0; i < ATTENTION_RESULT; i++)
    if (fusion_has(&self->whole, self->inputs[i]->node)) return false;
  for (int i = 0; i < self->edit_count; i++) {
    for (uint32_t k = 0; k < self->edits[i].node->input_count; k++) {
      const graph_value *operand = self->edits[i].operands[k];
      if (operand && fusion_has(&self->whole, operand->node)) return false;
    }
  }
  return true;
}

static TF_Code replace(search *self) {
  fused_attention *made = &self->made;
  for (int i = 0; i < ATTENTION_RESULT; i++)
    made->inputs[i] = fusion_input(&self->whole, self->inputs[i]);
  made->edit_count = self->edit_count;
  made->edits_before_softmax = self->edit_count - self->edits_after_softmax;
  for (int i = 0; i < self->edit_count; i++) {
    const found_edit *found = &self->edits[self->edit_count - 1 - i];
    graph_node *node = found->node;
    STATUS_RETURN_IF_ERROR(compiler_plan(self->whole.from, node));
    made->edits[i].kernel =
        elementwise_op_of(node) ? node->plan->state : select_kernel(sizeof(float));
    for (uint32_t k = 0; k < node->input_count; k++)
      made->edits[i].operands[k] =
          found->operands[k] ? fusion_input(&self->whole, found->operands[k]) : ATTENTION_SCORES;
  }
  return fusion_replace(&self->whole, attention_compute, &made->base, sizeof *made);
}

TF_Code pass_attention(compiler *self) {
  for (size_t id = self->graph.nodes.count; id--;) {
    graph_node *last = self->graph.nodes.items[id];
    if (!fusion_can_end_in(last) || !(is_product(last) || compiler_is_op(last, "Transpose")))
      continue;
    search found = {0};
    fusion_init(&found.whole, self, last);
    if (find_attention(&found, last, 0) || find_attention(&found, last, 1))
      STATUS_RETURN_IF_ERROR(replace(&found));
  }
  return TF_OK;
}
