/* The ops that move blocks of an image's pixels to its channels or to its batch, or back. */
#include "ops/array/piecewise.h"
#include "ops/array/strided_output.h"

typedef struct block_attrs {
  bool to_space;
  bool channels_first;
  int64_t size; /* 0 if an input gives the block's shape */
} block_attrs;

static TF_Code read_block_attrs(const op_def *def, const attr_set *attrs, block_attrs *out,
                                TF_Status *status) {
  *out = (block_attrs){.to_space = strstr(def->name, "ToSpace") != NULL};
  if (def->input_count == 3) return TF_OK;
  STATUS_RETURN_IF_ERROR(rule_attr_int(attrs, "block_size", &out->size, status));
  if (out->size < 2 || out->size > INT32_MAX)
    return status_invalid(status, "block_size is %lld, but must be at least 2 and fit int32",
                          (long long)out->size);
  if (def->input_count == 2) return TF_OK;
  attr_value format;
  STATUS_RETURN_IF_ERROR(attr_set_get(attrs, "data_format", ATTR_STRING, false, &format, status));
  out->channels_first = strcmp(attr_bytes(format), "NCHW") == 0;
  if (out->channels_first || strcmp(attr_bytes(format), "NHWC") == 0) return TF_OK;
  return status_set(status, TF_NOT_FOUND, "data_format is %s, but must be NHWC or NCHW",
                    QUOTED(attr_bytes(format)));
}

static void *create_blocks(TF_OpKernelConstruction *construction) {
  block_attrs *attrs = kernel_new_state(construction, sizeof *attrs);
  if (attrs)
    read_block_attrs(construction->plan->def, &construction->attrs, attrs, &construction->status);
  return attrs;
}

/* Multiplies or divides a dimension by `factor`. Either may be unknown. */
static TF_Code scale_dim(int64_t *dim, int64_t factor, bool grows, const char *what,
                         TF_Status *status) {
  if (grows) return rule_multiply_dims(*dim, factor, dim, status);
  if (*dim == SHAPE_UNKNOWN || factor == SHAPE_UNKNOWN) {
    *dim = SHAPE_UNKNOWN;
    return TF_OK;
  }
  if (*dim % factor != 0)
    return status_invalid(status, "%s is %lld, but must be a multiple of %lld", what,
                          (long long)*dim, (long long)factor);
  *dim /= factor;
  return TF_OK;
}

/* DepthToSpace and SpaceToDepth. */

static TF_Code depth_rule(shape input, const block_attrs *attrs, shape_buffer *out,
                          TF_Status *status) {
  STATUS_RETURN_IF_ERROR(rule_rank(input, 4, "input", status));
  out->rank = 4;
  for (int i = 0; i < 4; i++) out->dims[i] = rule_dim(input, i);
  int64_t *space = out->dims + (attrs->channels_first ? 2 : 1);
  STATUS_RETURN_IF_ERROR(scale_dim(space, attrs->size, attrs->to_space, "the height", status));
  STATUS_RETURN_IF_ERROR(scale_dim(space + 1, attrs->size, attrs->to_space, "the width", status));
  return scale_dim(&out->dims[attrs->channels_first ? 1 : 3], attrs->size * attrs->size,
                   !attrs->to_space, "the depth", status);
}

static void infer_depth(TF_ShapeInferenceContext *context, TF_Status *status) {
  block_attrs attrs;
  shape_buffer result;
  if (read_block_attrs(context->def, &context->attrs, &attrs, status) == TF_OK &&
      depth_rule(context->inputs[0], &attrs, &result, status) == TF_OK)
    rule_set_outputs(context, shape_of(&result), status);
}

/* Either op is a transposition of six dimensions. */
static void compute_depth(void *state, TF_OpKernelContext *context) {
  enum { BATCH, HEIGHT, WIDTH, BLOCK_Y, BLOCK_X, CHANNEL, PARTS };
  static const int in_depth[2][PARTS] = {{BATCH, HEIGHT, WIDTH, BLOCK_Y, BLOCK_X, CHANNEL},
                                         {BATCH, BLOCK_Y, BLOCK_X, CHANNEL, HEIGHT, WIDTH}};
  static const int in_space[2][PARTS] = {{BATCH, HEIGHT, BLOCK_Y, WIDTH, BLOCK_X, CHANNEL},
                                         {BATCH, CHANNEL, HEIGHT, BLOCK_Y, WIDTH, BLOCK_X}};
  const block_attrs *attrs = state;
  shape input = tensor_shape(context->inputs[0]);
  shape_buffer result;
  if (depth_rule(input, attrs, &result, &context->status) != TF_OK ||
      output_if_empty(context, shape_of(&result)))
    return;
  int first = attrs->channels_first;
  const int64_t *deep = attrs->to_space ? input.dims : result.dims, block = attrs->size;
  int64_t channels = deep[first ? 1 : 3] / (block * block);
  const int64_t sizes[PARTS] = {deep[0], deep[1 + first], deep[2 + first], block, block, channels};
  const int *from = (attrs->to_space ? in_depth : in_space)[first];
  const int *to = (attrs->to_space ? in_space : in_depth)[first];
  int64_t source[PARTS];
  int place[PARTS], order[PARTS];
  for (int i = 0; i < PARTS; i++) {
    source[i] = sizes[from[i]];
    place[from[i]] = i;
  }
  for (int i = 0; i < PARTS; i++) order[i] = place[to[i]];
  strided_map map;
  strided_map_transpose(&map, (shape){PARTS, source}, order);
  output_mapped(context, shape_of(&result), &map);
}

/* BatchToSpace and SpaceToBatch, and their ND forms. */

typedef struct batch_geometry {
  int rank; /* of a block */
  int64_t block[SHAPE_MAX_RANK];
  rule_ints margins; /* the paddings or the crops: what comes before and after each dimension */
} batch_geometry;

static TF_Code read_block(const rule_inputs *inputs, const block_attrs *attrs, batch_geometry *out,
                          TF_Status *status) {
  const char *margins = attrs->to_space ? "crops" : "paddings";
  rule_ints block = {2, true, TF_INT64, (const int64_t[]){attrs->size, attrs->size}};
  shape input = rule_shape(inputs, 0), table = rule_shape(inputs, inputs->count - 1);
  STATUS_RETURN_IF_ERROR(attrs->size
                             ? rule_rank(input, 4, "input", status)
                             : rule_read_ints(inputs, 1, 1, 1, "block_shape", &block, status));
  STATUS_RETURN_IF_ERROR(
      rule_read_ints(inputs, inputs->count - 1, 2, 2, margins, &out->margins, status));
  if (out->margins.known) table = tensor_shape(rule_value(inputs, inputs->count - 1));
  if (!rule_merge_dim(&block.count, rule_dim(table, 0)) ||
      !rule_merge_dim(&(int64_t){2}, rule_dim(table, 1)))
    return status_invalid(status,
                          "%s has shape %s, but needs two entries for each dimension of a block",
                          margins, SHAPE_STRING(table));
  if (block.count >= (input.rank == SHAPE_UNKNOWN ? SHAPE_MAX_RANK : input.rank))
    return status_invalid(status, "input has shape %s, but needs a batch and %lld more dimensions",
                          SHAPE_STRING(input), (long long)block.count);
  out->rank = (int)block.count;
  for (int i = 0; i < out->rank; i++) {
    out->block[i] = block.known ? rule_int_at(&block, i) : SHAPE_UNKNOWN;
    if (block.known && out->block[i] < 1)
      return status_invalid(status, "block_shape[%d] is %lld, but must be at least 1", i,
                            (long long)out->block[i]);
  }
  for (int64_t i = 0; out->margins.known && i < out->margins.count; i++)
    if (rule_int_at(&out->margins, i) < 0)
      return status_invalid(status, "%s has the entry %lld, but none may be negative", margins,
                            (long long)rule_int_at(&out->margins, i));
  return TF_OK;
}

/* Turns a spatial dimension of the input into the output's. */
static TF_Code resize_dim(const batch_geometry *geometry, int64_t index, bool to_space,
                          int64_t *dim, TF_Status *status) {
  int64_t margin = SHAPE_UNKNOWN, block = geometry->block[index];
  if (geometry->margins.known)
    STATUS_RETURN_IF_ERROR(rule_add_dims(rule_int_at(&geometry->margins, 2 * index),
                                         rule_int_at(&geometry->margins, 2 * index + 1), &margin,
                                         status));
  if (!to_space) {
    STATUS_RETURN_IF_ERROR(rule_add_dims(*dim, margin, dim, status));
    return scale_dim(dim, block, false, "a padded dimension", status);
  }
  STATUS_RETURN_IF_ERROR(scale_dim(dim, block, true, NULL, status));
  if (*dim == SHAPE_UNKNOWN || margin == SHAPE_UNKNOWN)
    *dim = SHAPE_UNKNOWN;
  else if (margin <= *dim)
    *dim -= margin;
  else
    return status_invalid(status, "cannot crop %lld elements from a dimension of %lld",
                          (long long)margin, (long long)*dim);
  return TF_OK;
}

static TF_Code batch_rule(const rule_inputs *inputs, const block_attrs *attrs, shape_buffer *out,
                          batch_geometry *geometry, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(read_block(inputs, attrs, geometry, status));
  shape_buffer_set(out, rule_shape(inputs, 0));
  if (attrs->size && out->rank == SHAPE_UNKNOWN) shape_buffer_set_rank(out, 4, status);
  if (geometry->rank == SHAPE_UNKNOWN || out->rank < 1)
    return shape_buffer_set_rank(out, out->rank, status);
  int64_t per_block = 1;
  for (int i = 0; i < geometry->rank && i + 1 < out->rank; i++) {
    STATUS_RETURN_IF_ERROR(rule_multiply_dims(per_block, geometry->block[i], &per_block, status));
    STATUS_RETURN_IF_ERROR(resize_dim(geometry, i, attrs->to_space, &out->dims[i + 1], status));
  }
  return scale_dim(&out->dims[0], per_block, !attrs->to_space, "the batch size", status);
}

static void infer_batch(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  block_attrs attrs;
  batch_geometry geometry = {0};
  shape_buffer result;
  if (read_block_attrs(context->def, &context->attrs, &attrs, status) == TF_OK &&
      batch_rule(&inputs, &attrs, &result, &geometry, status) == TF_OK)
    rule_set_outputs(context, shape_of(&result), status);
}

/* Turns a piece of a copy from batch to space into one of the opposite copy. */
static axis_piece opposite(axis_piece piece) {
  const strided_dim *dims = piece.dims;
  return (axis_piece){
      piece.from_offset,
      piece.to_offset,
      {{dims[0].size, dims[0].from, dims[0].to}, {dims[1].size, dims[1].from, dims[1].to}}};
}

static void add_axis(piecewise_map *map, axis_piece *pieces, int count, bool to_space) {
  for (int i = 0; !to_space && i < count; i++) pieces[i] = opposite(pieces[i]);
  piecewise_add_axis(map, pieces, count);
}

/* A spatial axis is the end of one block, some whole blocks, and the start of another. Neither
 * shape is empty. */
static void map_batch(piecewise_map *map, shape space, shape batch, const batch_geometry *geometry,
                      bool to_space) {
  int64_t run = rule_span(space, geometry->rank + 1, space.rank);
  int64_t space_stride = run, block_stride = run;
  int64_t within_stride = space.dims[0] * rule_span(batch, 1, batch.rank);
  piecewise_init(map);
  add_axis(map, &(axis_piece){.dims = {{run, 1, 1}, {1, 0, 0}}}, 1, to_space);
  for (int64_t i = geometry->rank - 1; i >= 0; i--) {
    int64_t block = geometry->block[i], size = space.dims[i + 1];
    int64_t before = rule_int_at(&geometry->margins, 2 * i);
    axis_piece pieces[PIECEWISE_MAX_PIECES];
    int count = 0;
    for (int64_t done = 0; done < size;) {
      int64_t within = (before + done) % block, left = size - done;
      int64_t length = block - within < left ? block - within : left;
      int64_t blocks = length == block ? left / block : 1;
      pieces[count++] = (axis_piece){
          done * space_stride,
          (before + done) / block * block_stride + within * within_stride,
          {{length, space_stride, within_stride}, {blocks, length * space_stride, block_stride}}};
      done += length * blocks;
    }
    add_axis(map, pieces, count, to_space);
    space_stride *= size;
    block_stride *= batch.dims[i + 1];
    within_stride *= block;
  }
  add_axis(map, &(axis_piece){.dims = {{space.dims[0], space_stride, block_stride}, {1, 0, 0}}}, 1,
           to_space);
}

static void compute_batch(void *state, TF_OpKernelContext *context) {
  const block_attrs *attrs = state;
  const TF_Tensor *input = context->inputs[0];
  rule_inputs inputs = kernel_rule_inputs(context);
  batch_geometry geometry = {0};
  shape_buffer result;
  if (batch_rule(&inputs, attrs, &result, &geometry, &context->status) != TF_OK) return;
  TF_Tensor *output = kernel_allocate_output(context, 0, shape_of(&result));
  if (!output || (output->count > input->count && !kernel_fill(context, output, NULL))) return;
  if (input->count == 0 || output->count == 0) return;
  piecewise_map map;
  map_batch(&map, tensor_shape(attrs->to_space ? output : input),
            tensor_shape(attrs->to_space ? input : output), &geometry, attrs->to_space);
  piecewise_copy(context, &map);
}

#define MOVES_BLOCKS(function)      \
  .code = {.create = create_blocks, \
           .compute = (function),   \
           .destroy = mem_free,     \
           .ignores_float_mode = true}

#define BATCH_KERNEL(...) \
  KERNEL(TYPES("T", DTYPES_REAL), .host_memory = {__VA_ARGS__}, MOVES_BLOCKS(compute_batch))

static const builtin_op ops[] = {
    OP("DepthToSpace", infer_depth, KERNEL(ANY_TYPE("T"), MOVES_BLOCKS(compute_depth))),
    OP("SpaceToDepth", infer_depth, KERNEL(ANY_TYPE("T"), MOVES_BLOCKS(compute_depth))),
    OP("BatchToSpace", infer_batch, BATCH_KERNEL("crops")),
    OP("BatchToSpaceND", infer_batch, BATCH_KERNEL("block_shape", "crops")),
    OP("SpaceToBatch", infer_batch, BATCH_KERNEL("paddings")),
    OP("SpaceToBatchND", infer_batch, BATCH_KERNEL("block_shape", "paddings")),
};

OP_TABLE(array_blocks_ops, ops);
