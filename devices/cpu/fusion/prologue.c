#include "devices/cpu/fusion/prologue.h"

#include "devices/cpu/fusion/arithmetic.h"
#include "devices/cpu/fusion/scaling.h"

/* Finding one */

static bool joins_channels(const graph_node *node) {
  if (!compiler_is_op(node, "ConcatV2")) return false;
  const graph_value *axis = node->inputs[node->input_count - 1];
  return is_last_axis(axis, node->outputs->shape) && axis->constant->rank == 0;
}

/* Adds the pieces of a value, for at most `room` of them. A concatenation that other nodes read is
 * taken apart too, since those may all be prologues in the end. */
static void add_pieces(fusion *into, graph_value *value, int room, graph_value **pieces,
                       int *count) {
  graph_node *node = value->node;
  int own = (int)node->input_count - 1, end = *count + room;
  if (!joins_channels(node) || node->is_awaited || own > room || !fusion_add(into, node)) {
    pieces[(*count)++] = value;
    return;
  }
  for (int i = 0; i < own; i++)
    add_pieces(into, node->inputs[i], end - *count - (own - 1 - i), pieces, count);
}

static bool has_one_pixel(shape dims) {
  bool has = dims.rank > 2;
  for (int i = 1; i < dims.rank - 1; i++) has &= dims.dims[i] == 1;
  return has;
}

static bool find_factors(fusion *into, graph_node *node, prologue *out) {
  if (arithmetic_of(node) != ARITHMETIC_MULTIPLY) return false;
  bool is_first = has_one_pixel(node->inputs[0]->shape);
  graph_value *factors = node->inputs[!is_first], *images = node->inputs[is_first];
  found_scaling plain = {into, .columns = out->channels};
  if (compiler_constant(factors) || !has_one_pixel(factors->shape) ||
      has_one_pixel(images->shape) || !scaling_begin(&plain) || !fusion_add(into, node))
    return false;
  out->scaling = plain.scaling;
  out->has_factors = true;
  out->factors = fusion_input(into, factors);
  out->pieces[out->piece_count++] = fusion_input(into, images);
  return true;
}

/* The one input that is no constant, or NULL. */
static graph_value *variable_input(const graph_node *node) {
  if (!fusion_can_end_in(node) || node->input_count < 1 || node->input_count > 2) return NULL;
  bool is_second = compiler_constant(node->inputs[0]);
  if (node->input_count == 1) return is_second ? NULL : node->inputs[0];
  return is_second != (compiler_constant(node->inputs[1]) != NULL) ? node->inputs[is_second] : NULL;
}

void find_prologue(fusion *into, graph_value *source, int64_t channels, prologue *out) {
  enum { MOST_STEPS = 6 };
  *out = (prologue){.channels = channels};
  if (!has_one_reader(source) || find_factors(into, source->node, out)) return;

  const int before = into->node_count;
  for (graph_value *input; into->node_count - before < MOST_STEPS && has_one_reader(source) &&
                           (input = variable_input(source->node)) &&
                           fusion_add(into, source->node);)
    source = input;
  /* Otherwise the maker of the source can take those nodes, at less cost. */
  bool gains = joins_channels(source->node) || (into->node_count > before && source->readers > 1);
  found_scaling found = {into, .columns = channels};
  for (int i = into->node_count; gains && i-- > before;)
    gains = scaling_take(&found, into->nodes[i], variable_input(into->nodes[i]));
  if (!gains || !scaling_begin(&found)) {
    into->node_count = before;
    return;
  }
  graph_value *pieces[PROLOGUE_MAX_PIECES];
  add_pieces(into, source, PROLOGUE_MAX_PIECES, pieces, &out->piece_count);
  for (int i = 0; i < out->piece_count; i++) out->pieces[i] = fusion_input(into, pieces[i]);
  out->scaling = found.scaling;
}

/* Running it */

bool prologue_measure(const prologue_job *job, shape_buffer *out) {
  const prologue *self = job->prologue;
  shape first = tensor_shape(job->inputs[self->pieces[0]]);
  int64_t channels = 0;
  for (int i = 0; i < self->piece_count; i++) {
    const TF_Tensor *piece = job->inputs[self->pieces[i]];
    if (piece->count == 0 || piece->rank < 2 ||
        !shape_equal((shape){piece->rank - 1, tensor_dims(piece)},
                     (shape){first.rank - 1, first.dims}))
      return false;
    channels += rule_dim(tensor_shape(piece), -1);
  }
  shape_buffer_set(out, first);
  out->dims[first.rank - 1] = channels;
  if (!self->has_factors) return channels == self->channels;
  shape factors = tensor_shape(job->inputs[self->factors]);
  return channels == self->channels && factors.rank == first.rank &&
         factors.dims[0] == first.dims[0] && rule_dim(factors, -1) == channels;
}

/* For rows that all have the same scales. */
static void read_pieces(const prologue_job *job, scaling how, matrix_block block, float *to,
                        int64_t stride) {
  const prologue *self = job->prologue;
  int64_t start = 0, end = block.left + block.columns;
  for (int i = 0; start < end; i++) {
    const TF_Tensor *piece = job->inputs[self->pieces[i]];
    int64_t width = rule_dim(tensor_shape(piece), -1),
            first = start > block.left ? start : block.left;
    int64_t count = loop_min(start + width, end) - first;
    if (count > 0) {
      scaling own = scaling_from(how, first, 0);
      const float *from = (const float *)tensor_data(piece) + block.top * width + (first - start);
      scaling_apply(
          &own, &(scaled_rows){from, to + (first - block.left), block.rows, count, width, stride});
    }
    start += width;
  }
}

void prologue_read(const void *data, int64_t member UNUSED, matrix_block block, char *to,
                   int64_t row_bytes) {
  const prologue_job *job = data;
  const prologue *self = job->prologue;
  scaling how = self->scaling;
  for (int64_t end = block.top + block.rows; block.top < end; block.top += block.rows) {
    if (self->has_factors) {
      const TF_Tensor *factors = job->inputs[self->factors];
      int64_t pixels = job->inputs[self->pieces[0]]->count / factors->count,
              image = block.top / pixels;
      how.scales = (const float *)tensor_data(factors) + image * self->channels;
      block.rows = loop_min((image + 1) * pixels, end) - block.top;
    }
    read_pieces(job, how, block, (float *)(void *)to, row_bytes / (int64_t)sizeof(float));
    to += block.rows * row_bytes;
  }
}
