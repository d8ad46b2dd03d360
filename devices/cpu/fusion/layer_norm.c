/* Finds layer normalizations, however their arithmetic is written, and makes each one kernel. */
#include "attrs/rules.h"
#include "devices/cpu/fusion/arithmetic.h"
#include "devices/cpu/fusion/passes.h"
#include "devices/cpu/reduce/float_rows.h"
#include "devices/cpu/threads.h"

/* The kernel. Its first input is the one to normalize, and has rows of `length`. */

typedef struct fused_norm {
  fused_kernel base;
  layer_norm how;
  int64_t length;
} fused_norm;

typedef struct norm_job {
  const fused_norm *kernel;
  const float *input;
  float *output;
} norm_job;

static void normalize_rows(void *data, int64_t begin, int64_t end) {
  const norm_job *job = data;
  int64_t length = job->kernel->length, at = begin * length;
  float_rows_normalize((float_rows){job->input + at, job->output + at, end - begin, length},
                       &job->kernel->how);
}

static void compute(void *state, TF_OpKernelContext *context) {
  enum { ELEMENT_WORK = 8 * sizeof(float) };
  const fused_norm *self = state;
  const TF_Tensor *x = context->inputs[0];
  TF_Tensor *y = kernel_forward_or_allocate_output(context, 0, tensor_shape(x), 1);
  if (y)
    threads_for(context, x->count / self->length, self->length * ELEMENT_WORK, normalize_rows,
                &(norm_job){self, tensor_data(x), tensor_data(y)});
}

/* Finding one */

/* The symbols. ROOT is one over the deviation. */
enum { X, MEAN, ROOT, FIRST_CONSTANT };

static bool is_root(const graph_node *node) {
  return compiler_is_op(node, "Rsqrt") || compiler_is_op(node, "Sqrt");
}

static bool is_row_mean(const graph_node *node) {
  return compiler_is_op(node, "Mean") && has_flag(node, "keep_dims") &&
         is_last_axis(node->inputs[1], node->inputs[0]->shape);
}

/* Whether `squares` is (x - mean)^2, or x^2 if there is no mean. */
static bool is_squared_distance(fusion *into, const graph_value *squares, const graph_value *x,
                                const graph_value *mean) {
  const monomial terms[] = {2 * MONOMIAL(X), MONOMIAL(X) + MONOMIAL(MEAN), 2 * MONOMIAL(MEAN)};
  expansion symbols = {into, 1, 2, .symbols = {x, mean}};
  polynomial found;
  double factors[3];
  return polynomial_of(&symbols, squares, &found) &&
         polynomial_has_terms(&found, terms, mean ? 3 : 1, factors) && factors[0] == 1 &&
         (!mean || (factors[1] == -2 && factors[2] == 1));
}

/* Follows the root back to x, and sets the first symbols. */
static bool find_statistics(graph_node *root, expansion *out, float *out_epsilon) {
  enum { DEPTH = 2 };
  fusion *into = out->into;
  graph_node *variance = arithmetic_find(root->inputs[0], is_row_mean, 1);
  if (!variance || !fusion_add(into, root) || !fusion_add(into, variance)) return false;
  polynomial sum;
  double terms[2] = {0};
  if (!polynomial_of(&(expansion){into, 1, 1, .symbols = {variance->outputs}}, root->inputs[0],
                     &sum) ||
      !polynomial_has_terms(&sum, (monomial[]){MONOMIAL(0), 0}, sum.count > 1 ? 2 : 1, terms) ||
      terms[0] != 1)
    return false;
  *out_epsilon = (float)terms[1];

  const graph_value *squares = variance->inputs[0];
  if (!arithmetic_of(squares->node)) return false;
  graph_node *mean = arithmetic_find(squares, is_row_mean, DEPTH);
  out->symbols[X] = (mean ? mean : squares->node)->inputs[0];
  out->symbols[MEAN] = mean ? mean->outputs : NULL;
  out->symbols[ROOT] = root->outputs;
  out->symbol_count = FIRST_CONSTANT;
  out->divisors = compiler_is_op(root, "Sqrt") ? MONOMIAL(ROOT) : 0;
  out->columns = rule_dim(out->symbols[X]->shape, -1);
  return float_rows_suit(out->columns) && (!mean || fusion_add(into, mean)) &&
         is_squared_distance(into, squares, out->symbols[X], out->symbols[MEAN]);
}

static const monomial VARIABLES = MONOMIAL(FIRST_CONSTANT) - 1;
static const monomial SCALED_X = MONOMIAL(X) + MONOMIAL(ROOT);
static const monomial SCALED_MEAN = MONOMIAL(MEAN) + MONOMIAL(ROOT);

/* Whether it is (x - mean) * root * some constants + others. */
static bool is_normalization(const polynomial *result, bool centers) {
  int xs = 0, means = 0;
  for (const struct polynomial_term *term = result->terms; term < result->terms + result->count;
       term++) {
    monomial variables = term->powers & VARIABLES;
    if (variables != 0 && variables != SCALED_X && variables != SCALED_MEAN) return false;
    xs += variables == SCALED_X;
    means += variables == SCALED_MEAN;
    bool is_balanced = variables != SCALED_MEAN;
    for (int i = 0; i < result->count; i++)
      is_balanced |= result->terms[i].powers == term->powers - SCALED_MEAN + SCALED_X &&
                     result->terms[i].coefficient == -term->coefficient;
    if (!is_balanced) return false;
  }
  return xs > 0 && means == (centers ? xs : 0);
}

/* For each column, the sum of the terms that have just these variables. */
static const float *evaluate(const expansion *symbols, const polynomial *result,
                             monomial variables) {
  float *sums = fusion_alloc(symbols->into, (size_t)symbols->columns, sizeof *sums);
  for (const struct polynomial_term *term = result->terms;
       sums && term < result->terms + result->count; term++) {
    for (int64_t j = 0; (term->powers & VARIABLES) == variables && j < symbols->columns; j++) {
      double product = term->coefficient;
      for (int i = FIRST_CONSTANT; i < symbols->symbol_count; i++) {
        const TF_Tensor *constant = symbols->symbols[i]->constant;
        for (monomial power = term->powers / MONOMIAL(i) % MONOMIAL(1); power > 0; power--)
          product *= ((const float *)tensor_data(constant))[j];
      }
      sums[j] += (float)product;
    }
  }
  return sums;
}

static TF_Code fuse_up_to(compiler *self, graph_node *last) {
  enum { DEPTH = 5 };
  graph_node *root = arithmetic_find(last->outputs, is_root, DEPTH);
  if (!root) return TF_OK;
  fusion whole;
  fusion_init(&whole, self, last);
  expansion symbols = {.into = &whole};
  fused_norm made = {0};
  polynomial result;
  if (!find_statistics(root, &symbols, &made.how.epsilon) ||
      !polynomial_of(&symbols, last->outputs, &result) ||
      !is_normalization(&result, symbols.symbols[MEAN]) ||
      !fusion_owns_all(&whole, 0, last->outputs))
    return TF_OK;
  made.length = symbols.columns;
  made.how.centers = symbols.symbols[MEAN];
  made.how.scales = evaluate(&symbols, &result, SCALED_X);
  made.how.offsets = evaluate(&symbols, &result, 0);
  fusion_input(&whole, (graph_value *)symbols.symbols[X]);
  return fusion_replace(&whole, compute, &made.base, sizeof made);
}

TF_Code pass_layer_norm(compiler *self) {
  const node_list *nodes = &self->graph.nodes;
  size_t earliest = 0;
  while (earliest < nodes->count && !is_row_mean(nodes->items[earliest])) earliest++;
  for (size_t id = nodes->count; id-- > earliest;)
    if (arithmetic_of(nodes->items[id])) STATUS_RETURN_IF_ERROR(fuse_up_to(self, nodes->items[id]));
  return TF_OK;
}
