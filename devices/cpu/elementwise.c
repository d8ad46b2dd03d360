#include "devices/cpu/elementwise.h"

#include "devices/cpu/cast.h"
#include "devices/cpu/cpu.h"
#include "devices/cpu/map/formulas.h"
#include "devices/cpu/threads.h"
#include "ops/family.h"
#include "runtime/dlpack/tensor.h"

/* repeat_elements writes whole vectors, so it may go this far past its end. */
enum { SLACK = 64 };
/* Where no buffer is needed, a row may be this much longer before it is cut. */
enum { UNBUFFERED_GROWTH = 4 };

typedef struct tile_buffer {
  _Alignas(MEM_ALIGNMENT) char bytes[LOOP_TILE_BYTES + SLACK];
} tile_buffer;

/* A tile has all of the walk's dimensions below `axis`, and `length` indices of that one. The
 * walk's `axis` is rewritten to count tiles. */
typedef struct tiled_job {
  const elementwise_kernel *kernel;
  const char *inputs[BROADCAST_MAX_OPERANDS];
  char *output;
  int axis;
  int64_t length;
  int64_t last_length; /* of the last tile along the axis */
  int64_t slice;       /* a tile's elements for each index of the axis */
  bool is_staged[BROADCAST_MAX_OPERANDS];
  atomic_bool failed;
  broadcast_walk walk;
} tiled_job;

/* An input's part of a tile, widened and repeated so that the loop can read it straight through. */
typedef struct staged_input {
  int64_t offset, length; /* what `ready` holds, which the next tile often needs again */
  const void *ready;
  tile_buffer buffers[2];
} staged_input;

#define DEFINE_REPEAT(name, T)                                                    \
  SIMD_FUNCTION(name, (const char *from, char *to, int64_t count, int64_t times), \
                (from, to, count, times)) {                                       \
    typedef T element;                                                            \
    typedef element vector __attribute__((vector_size(32)));                      \
    int64_t bytes = times * (int64_t)sizeof(element);                             \
    for (int64_t i = 0; i < count; i++, to += bytes) {                            \
      vector copies = (vector){0} + ((const element *)from)[i];                   \
      for (int64_t at = 0; at < bytes; at += SLACK) {                             \
        memcpy(to + at, &copies, sizeof copies);                                  \
        memcpy(to + at + sizeof copies, &copies, sizeof copies);                  \
      }                                                                           \
    }                                                                             \
  }

DEFINE_REPEAT(repeat_1, uint8_t)
DEFINE_REPEAT(repeat_2, uint16_t)
DEFINE_REPEAT(repeat_4, uint32_t)
DEFINE_REPEAT(repeat_8, uint64_t)

/* Writes each of `count` items of `size` bytes `times` times over. */
static void repeat_elements(const char *from, char *to, int64_t count, int64_t size, int64_t times,
                            bool are_aligned) {
  switch (are_aligned ? size : 0) {
    case 1: repeat_1(from, to, count, times); return;
    case 2: repeat_2(from, to, count, times); return;
    case 4: repeat_4(from, to, count, times); return;
    case 8: repeat_8(from, to, count, times); return;
    default:
      for (int64_t i = 0; i < count; i++)
        for (int64_t j = 0; j < times; j++, to += size) memcpy(to, from + i * size, (size_t)size);
  }
}

static void stage_input(const tiled_job *job, int input, int64_t offset, int64_t length,
                        staged_input *staged) {
  const elementwise_kernel *kernel = job->kernel;
  int64_t count = 1, size = kernel->input_sizes[input];
  for (int d = 0; d <= job->axis; d++)
    if (job->walk.dims[d].strides[input]) count *= d < job->axis ? job->walk.dims[d].size : length;

  const char *from = job->inputs[input] + offset * size;
  int turn = 0;
  if (kernel->widen) {
    loop_apply(kernel->widen, from, staged->buffers[turn].bytes, count);
    from = staged->buffers[turn++].bytes;
    size = kernel->wide_size;
  }
  /* From the inside out, each dimension joins `count` items of `size` bytes into larger ones. */
  for (int d = 0; d <= job->axis; d++) {
    int64_t times = d < job->axis ? job->walk.dims[d].size : length;
    if (job->walk.dims[d].strides[input] == 0) {
      char *to = staged->buffers[turn++ % 2].bytes;
      repeat_elements(from, to, count, size, times, d == 0);
      from = to;
    } else if (d < job->axis) {
      count /= times;
    }
    size *= times;
  }
  staged->offset = offset;
  staged->length = length;
  staged->ready = from;
}

static void run_tiles(void *argument, int64_t begin, int64_t end) {
  tiled_job *job = argument;
  const elementwise_kernel *kernel = job->kernel;
  const broadcast_walk *walk = &job->walk;
  int inputs = kernel->input_count, axis = job->axis;
  int64_t tiles_along = walk->dims[axis].size;

  int64_t index[BROADCAST_MAX_WALK_RANK], offsets[BROADCAST_MAX_OPERANDS] = {0}, done = 0;
  index[axis] = 0;
  for (int d = axis + 1; d < walk->rank; d++) index[d] = 0;
  if (begin > 0) {
    int64_t whole_length = (tiles_along - 1) * job->length + job->last_length, rest = begin;
    done = (begin / tiles_along * whole_length + begin % tiles_along * job->length) * job->slice;
    for (int d = axis; d < walk->rank; rest /= walk->dims[d++].size) {
      index[d] = rest % walk->dims[d].size;
      for (int k = 0; k < inputs; k++) offsets[k] += index[d] * walk->dims[d].strides[k];
    }
  }

  staged_input staged[BROADCAST_MAX_OPERANDS];
  tile_buffer unnarrowed;
  for (int k = 0; k < inputs; k++) staged[k].offset = -1;
  loop_run run = {.parameter = kernel->parameter, .widened_from = kernel->widened_from};
  char *output = job->output + done * kernel->output_size;
  for (int64_t tile = begin; tile < end; tile++) {
    int64_t length = index[axis] + 1 < tiles_along ? job->length : job->last_length;
    for (int k = 0; k < inputs; k++) {
      if (job->is_staged[k] && (staged[k].offset != offsets[k] || staged[k].length < length))
        stage_input(job, k, offsets[k], length, &staged[k]);
      run.inputs[k] = job->is_staged[k] ? staged[k].ready
                                        : job->inputs[k] + offsets[k] * kernel->input_sizes[k];
    }
    run.count = length * job->slice;
    run.output = kernel->narrow ? unnarrowed.bytes : output;
    kernel->loop(&run);
    if (kernel->narrow) loop_apply(kernel->narrow, unnarrowed.bytes, output, run.count);
    output += run.count * kernel->output_size;

    for (int d = axis; d < walk->rank; d++) {
      int64_t move = index[d] + 1 < walk->dims[d].size ? 1 : -index[d];
      index[d] += move;
      for (int k = 0; k < inputs; k++) offsets[k] += move * walk->dims[d].strides[k];
      if (move == 1) break;
    }
  }
  if (run.failed) atomic_store_explicit(&job->failed, true, memory_order_relaxed);
}

int64_t elementwise_tile_capacity(const elementwise_kernel *kernel) {
  unsigned sizes = (unsigned)(kernel->output_size | kernel->wide_size | kernel->input_sizes[0]);
  /* Sizes are powers of two, so the highest bit is the largest. */
  return LOOP_TILE_BYTES >> (31 - __builtin_clz(sizes));
}

/* Cuts the walk into tiles, and returns how many. */
static int64_t cut_into_tiles(tiled_job *job) {
  const elementwise_kernel *kernel = job->kernel;
  broadcast_walk *walk = &job->walk;
  int64_t capacity = elementwise_tile_capacity(kernel), slice = 1;
  int axis = 0;
  while (axis + 1 < walk->rank && slice * walk->dims[axis].size <= capacity / 2)
    slice *= walk->dims[axis++].size;
  bool uses_buffers = kernel->narrow;
  for (int k = 0; k < kernel->input_count; k++) {
    job->is_staged[k] = kernel->widen;
    for (int d = 0; d <= axis; d++) job->is_staged[k] |= walk->dims[d].strides[k] == 0;
    uses_buffers |= job->is_staged[k];
  }
  if (!uses_buffers && walk->rank > 1) capacity *= UNBUFFERED_GROWTH;

  int64_t size = walk->dims[axis].size, tiles = 1;
  job->axis = axis;
  job->slice = slice;
  job->length = job->last_length = size;
  if (size * slice > capacity) {
    job->length = capacity / slice;
    tiles = (size - 1) / job->length + 1;
    job->last_length = size - (tiles - 1) * job->length;
  }

  walk->dims[axis].size = tiles;
  for (int k = 0; k < kernel->input_count; k++) walk->dims[axis].strides[k] *= job->length;
  for (int d = axis + 1; d < walk->rank; d++) tiles *= walk->dims[d].size;
  return tiles;
}

static COLD void report_failure(const elementwise_kernel *kernel, TF_OpKernelContext *context) {
  status_format(&context->status, TF_INVALID_ARGUMENT, "%s", kernel->failure);
}

void elementwise_broadcast(const elementwise_kernel *kernel, TF_OpKernelContext *context,
                           const shape *shapes, shape result) {
  TF_Tensor *output = kernel_forward_or_allocate_output(context, 0, result, kernel->input_count);
  if (!output || output->count == 0) return;
  tiled_job job;
  job.kernel = kernel;
  job.output = tensor_data(output);
  atomic_init(&job.failed, false);
  for (int k = 0; k < kernel->input_count; k++) job.inputs[k] = tensor_data(context->inputs[k]);
  broadcast_walk_init_all(&job.walk, shapes, kernel->input_count, result);
  int64_t tiles = cut_into_tiles(&job);
  threads_for(context, tiles, job.length * job.slice * kernel->work, run_tiles, &job);
  if (atomic_load_explicit(&job.failed, memory_order_relaxed)) report_failure(kernel, context);
}

static NOINLINE void compute_unusual_shapes(const elementwise_kernel *kernel,
                                            TF_OpKernelContext *context) {
  shape shapes[] = {tensor_shape(context->inputs[0]), tensor_shape(context->inputs[1])}, result;
  int64_t dims[SHAPE_MAX_RANK];
  if (map_match_shapes(context, shapes, dims, &result))
    elementwise_broadcast(kernel, context, shapes, result);
}

static NOINLINE void compute_in_tiles(const elementwise_kernel *kernel,
                                      TF_OpKernelContext *context) {
  shape shapes[] = {tensor_shape(context->inputs[0]),
                    tensor_shape(context->inputs[kernel->input_count - 1])};
  int64_t dims[SHAPE_MAX_RANK];
  shape result;
  /* The usual case is tried here, to save a small op the call. */
  if (LIKELY(kernel->broadcasts &&
             broadcast_shapes(shapes[0], shapes[1], dims, &result, NULL) == TF_OK))
    elementwise_broadcast(kernel, context, shapes, result);
  else
    compute_unusual_shapes(kernel, context);
}

/* Whether the loop can simply run over the inputs, with no tiles, conversions or threads. */
static inline bool is_one_run(const elementwise_kernel *kernel, shape x, shape y, int64_t count) {
  return count <= LOOP_TILE_BYTES && !kernel->widen && !kernel->narrow && shape_equal(x, y);
}

/* Direct calls are one run of the loop, whose length is known beforehand. A constant that
 * broadcasts, such as a scale or a bias, is repeated to that length once. */
typedef struct bound_loop {
  loop_fn loop;
  int64_t count;
  double parameter;
  int last_input;
  int repeated_input; /* -1 for none */
  _Alignas(max_align_t) char repeated[];
} bound_loop;

static void repeat_constant(const DLTensor *constant, shape result, size_t size, bound_loop *into) {
  shape own = dl_tensor_shape(constant);
  for (int64_t i = 0; i < into->count; i++) {
    int64_t from = 0, stride = 1, rest = i;
    for (int d = 0; d < own.rank; d++) {
      int64_t length = broadcast_dim_from_end(result, d),
              own_length = broadcast_dim_from_end(own, d);
      from += rest % length % own_length * stride;
      stride *= own_length;
      rest /= length;
    }
    memcpy(into->repeated + (size_t)i * size, (const char *)constant->data + (size_t)from * size,
           size);
  }
}

static TF_Code run_directly(void *state, const DLTensor *inputs, const DLTensor *outputs,
                            TF_Status *status UNUSED) {
  const bound_loop *self = state;
  loop_run run = {.inputs = {inputs[0].data, inputs[self->last_input].data},
                  .output = outputs[0].data,
                  .count = self->count,
                  .parameter = self->parameter};
  if (UNLIKELY(self->repeated_input >= 0)) run.inputs[self->repeated_input] = self->repeated;
  self->loop(&run);
  return TF_OK;
}

static opyard_direct_call bind_loop(const plan *resolved, const DLTensor *tensors,
                                    void **out_state) {
  const elementwise_kernel *kernel = resolved->state;
  int last = kernel->input_count - 1, repeated = -1;
  shape result = dl_tensor_shape(&tensors[last + 1]);
  int64_t count = rule_span(result, 0, result.rank);
  size_t size = (size_t)kernel->input_sizes[0], bytes = (size_t)count * size;
  for (int k = 0; k <= last; k++) {
    shape own = dl_tensor_shape(&tensors[k]);
    /* Broadcasting that only adds dimensions of 1 moves no element. */
    if (kernel->broadcasts ? rule_span(own, 0, own.rank) == count : shape_equal(own, result))
      continue;
    if (!tensors[k].data || repeated >= 0 || !kernel->broadcasts || bytes > LOOP_TILE_BYTES)
      return NULL;
    repeated = k;
  }
  if (kernel->failure || !is_one_run(kernel, result, result, count)) return NULL;
  bound_loop *self = mem_alloc(sizeof *self + (repeated < 0 ? 0 : bytes));
  if (!self) return NULL;
  *self = (bound_loop){kernel->loop, count, kernel->parameter, last, repeated};
  if (repeated >= 0) repeat_constant(&tensors[repeated], result, size, self);
  *out_state = self;
  return run_directly;
}

void elementwise_compute(void *state, TF_OpKernelContext *context) {
  const elementwise_kernel *kernel = state;
  const TF_Tensor *x = context->inputs[0], *y = context->inputs[kernel->input_count - 1];
  if (!is_one_run(kernel, tensor_shape(x), tensor_shape(y), x->count)) {
    compute_in_tiles(kernel, context);
    return;
  }
  TF_Tensor *z = kernel_output_like(context, x, (size_t)kernel->output_size, kernel->input_count);
  if (!z) return;
  loop_run run = {.inputs = {tensor_data(x), tensor_data(y)},
                  .output = tensor_data(z),
                  .count = x->count,
                  .parameter = kernel->parameter};
  kernel->loop(&run);
  if (run.failed) report_failure(kernel, context);
}

void *elementwise_create(TF_OpKernelConstruction *construction) {
  static const loop_fn *const loops[LOOP_DTYPES] = {
      FLOAT_LOOPS(map_loops),     INTEGER_LOOPS(map_loops),     COMPLEX_LOOPS(map_loops),
      [TF_INT8] = map_loops_int8, [TF_UINT8] = map_loops_uint8, [TF_UINT64] = map_loops_uint64};
  const plan *self = construction->plan;
  const elementwise_op *op = self->code.data;
  elementwise_kernel *kernel = kernel_new_state(construction, sizeof *kernel);
  if (!kernel) return NULL;
  TF_DataType dtype = self->inputs[0].dtype;
  /* An op that is only for bools has formulas that take any byte. Equal's need 0 or 1. */
  if (self->def->inputs[0].type == TF_BOOL) dtype = TF_UINT8;
  kernel->input_count = self->input_count > 1 ? 2 : 1;
  kernel->work = kernel->output_size = (int)dtype_size(self->outputs[0].dtype);
  for (int k = 0; k < kernel->input_count; k++)
    kernel->work += kernel->input_sizes[k] = (int)dtype_size(dtype);
  if (!loops[dtype]) {
    kernel->widened_from = dtype;
    kernel->widen = cast_widening(dtype);
    bool is_test = self->outputs[0].dtype != dtype || dtype == TF_BOOL;
    kernel->narrow = is_test ? NULL : cast_narrowing(dtype);
    dtype = cast_wide_dtype(dtype);
    kernel->wide_size = (int)dtype_size(dtype);
    kernel->work += (kernel->input_count + 1) * kernel->wide_size;
  }
  kernel->broadcasts = op->shapes == MAP_BROADCASTS;
  kernel->loop = loops[dtype][op->function];
  /* The functions of a complex number are calls, and not vectorized. */
  kernel->work *= 1 + op->cost * (dtype_is_complex(dtype) ? 16 : 1);
  kernel->failure = map_formula_for(op, dtype)->failure;
  kernel->parameter = map_alpha(construction);
  return kernel;
}

kernel_code cpu_map_kernel(void) {
  return (kernel_code){.create = elementwise_create,
                       .compute = elementwise_compute,
                       .destroy = mem_free,
                       .bind_direct = bind_loop};
}

void cpu_map(TF_OpKernelContext *context, const map_state *state, const shape *shapes,
             shape result) {
  elementwise_broadcast((const elementwise_kernel *)state, context, shapes, result);
}
