/* FFT, RFFT and their inverses, over the last one, two or three axes. */
#include "ops/family.h"
#include "ops/signal/transform.h"

typedef struct fft_op {
  int rank;
  bool is_real, is_inverse;
} fft_op;

typedef struct fft_kernel {
  fft_op op;
  fft_cache cache;
} fft_kernel;

/* The last axis of a real transform holds only half of the spectrum. */
static int64_t spectrum_length(const fft_op *op, int axis, int64_t length) {
  return op->is_real && axis == op->rank - 1 ? length / 2 + 1 : length;
}

static TF_Code fft_rule(const fft_op *op, const rule_inputs *inputs, shape_buffer *out,
                        TF_Status *status) {
  shape_buffer_set(out, rule_shape(inputs, 0));
  STATUS_RETURN_IF_ERROR(rule_rank_at_least(shape_of(out), op->rank, "the input", status));
  if (!op->is_real) return TF_OK;
  rule_ints lengths;
  STATUS_RETURN_IF_ERROR(rule_read_ints(inputs, 1, 1, 1, "fft_length", &lengths, status));
  if (lengths.count != SHAPE_UNKNOWN && lengths.count != op->rank)
    return status_invalid(status, "fft_length has %lld elements, but must have %d",
                          (long long)lengths.count, op->rank);
  for (int i = 0; i < op->rank && out->rank != SHAPE_UNKNOWN; i++) {
    int64_t *dim = &out->dims[out->rank - op->rank + i];
    if (!lengths.known) {
      *dim = SHAPE_UNKNOWN;
      continue;
    }
    int64_t length = rule_int_at(&lengths, i), half = spectrum_length(op, i, length);
    int64_t needed = op->is_inverse ? half : length;
    if (length < 0)
      return status_invalid(status, "element %d of fft_length is %lld, but must not be negative", i,
                            (long long)length);
    if (*dim > 0 && *dim < needed)
      return status_invalid(status,
                            "axis %d of the input has %lld elements, but an fft_length of %lld "
                            "needs at least %lld; pad the input",
                            out->rank - op->rank + i, (long long)*dim, (long long)length,
                            (long long)needed);
    *dim = op->is_inverse || length == 0 ? length : half;
  }
  return TF_OK;
}

/* No constraint can tie one type to another, so this is a real transform's `require`. */
static TF_Code check_precisions(const attr_set *attrs, TF_Status *status) {
  const attr_value *given_real = attr_set_lookup(attrs, "Treal");
  const attr_value *given_spectrum = attr_set_lookup(attrs, "Tcomplex");
  TF_DataType real = given_real ? attr_as_type(*given_real) : TF_FLOAT;
  TF_DataType spectrum = given_spectrum ? attr_as_type(*given_spectrum) : TF_COMPLEX64;
  if ((real == TF_DOUBLE) == (spectrum == TF_COMPLEX128)) return TF_OK;
  return status_invalid(status,
                        "Treal is %s and Tcomplex is %s, but must be float and complex64, or "
                        "double and complex128",
                        dtype_name(real), dtype_name(spectrum));
}

static void *create_fft(TF_OpKernelConstruction *construction) {
  const fft_op *op = construction->plan->code.data;
  fft_kernel *self = kernel_new_state(construction, sizeof *self);
  if (!self) return NULL;
  self->op = *op;
  fft_cache_init(&self->cache);
  return self;
}

static void destroy_fft(void *state) {
  fft_kernel *self = state;
  if (self) fft_cache_destroy(&self->cache);
  mem_free(self);
}

/* A run in terms of three axes, of which the first ones have length 1 if the op has fewer. */
typedef struct fft_run {
  TF_OpKernelContext *context;
  fft_kernel *kernel;
  bool is_double;
  int64_t batch, lengths[3], input_dims[3];
} fft_run;

static bool transform_last(const fft_run *run, void *to, const void *from, int64_t from_length) {
  const fft_op *op = &run->kernel->op;
  fft_axis axis = {run->is_double,
                   op->is_real,
                   op->is_inverse,
                   run->batch * run->lengths[0] * run->lengths[1],
                   run->lengths[2],
                   1,
                   to,
                   from,
                   from_length};
  return fft_transform(run->context, &run->kernel->cache, &axis);
}

/* In place, on a spectrum whose rows have `width` elements. */
static bool transform_others(const fft_run *run, void *spectrum, int64_t width) {
  for (int i = 1; i >= 0; i--) {
    fft_axis axis = {run->is_double,
                     false,
                     run->kernel->op.is_inverse,
                     run->batch * (i == 1 ? run->lengths[0] : 1),
                     run->lengths[i],
                     width * (i == 0 ? run->lengths[1] : 1),
                     spectrum,
                     spectrum,
                     run->lengths[i]};
    if (axis.length > 1 && !fft_transform(run->context, &run->kernel->cache, &axis)) return false;
  }
  return true;
}

/* A copy of the part of the input that is read, with rows of `width` elements. */
static storage *crop(const fft_run *run, const TF_Tensor *input, int64_t width) {
  size_t size = dtype_size(input->dtype), row_size = (size_t)width * size;
  int64_t height = run->lengths[1], planes = run->batch * run->lengths[0];
  storage *copy = storage_new((size_t)(planes * height) * row_size);
  if (!copy) status_no_memory(&run->context->status);
  for (int64_t plane = 0; copy && plane < planes; plane++) {
    int64_t source = plane / run->lengths[0] * run->input_dims[0] + plane % run->lengths[0];
    for (int64_t row = 0; row < height; row++) {
      size_t offset = (size_t)((source * run->input_dims[1] + row) * run->input_dims[2]) * size;
      memcpy((char *)copy->data + (size_t)(plane * height + row) * row_size,
             (char *)tensor_data(input) + offset, row_size);
    }
  }
  return copy;
}

static void transform_all(const fft_run *run, TF_Tensor *output, const TF_Tensor *input) {
  const fft_op *op = &run->kernel->op;
  int64_t width = spectrum_length(op, op->rank - 1, run->lengths[2]);
  bool ends_real = op->is_real && op->is_inverse;
  bool is_cropped = run->lengths[0] < run->input_dims[0] || run->lengths[1] < run->input_dims[1];
  const void *from = tensor_data(input);
  int64_t from_length = run->input_dims[2];
  storage *copy = NULL;
  if (is_cropped || (ends_real && op->rank > 1)) {
    from_length = ends_real ? width : run->lengths[2];
    if (!(copy = crop(run, input, from_length))) return;
    from = copy->data;
  }
  if (ends_real) {
    if (!copy || transform_others(run, copy->data, width))
      transform_last(run, tensor_data(output), from, from_length);
  } else if (transform_last(run, tensor_data(output), from, from_length)) {
    transform_others(run, tensor_data(output), width);
  }
  if (copy) storage_release(copy);
}

static void compute_fft(void *state, TF_OpKernelContext *context) {
  fft_kernel *self = state;
  const fft_op *op = &self->op;
  const TF_Tensor *input = context->inputs[0];
  rule_inputs inputs = kernel_rule_inputs(context);
  shape_buffer result;
  if (fft_rule(op, &inputs, &result, &context->status) != TF_OK) return;
  TF_Tensor *output = kernel_forward_or_allocate_output(context, 0, shape_of(&result), 1);
  if (!output || output->count == 0) return;
  if (input->count == 0) {
    memset(tensor_data(output), 0, tensor_bytes(output));
    return;
  }
  int first = input->rank - op->rank;
  fft_run run = {context,
                 self,
                 input->dtype == TF_DOUBLE || input->dtype == TF_COMPLEX128,
                 rule_span(tensor_shape(input), 0, first),
                 {1, 1, 1},
                 {1, 1, 1}};
  for (int i = 0, at = 3 - op->rank; i < op->rank; i++, at++) {
    run.input_dims[at] = run.lengths[at] = tensor_dims(input)[first + i];
    if (op->is_real) run.lengths[at] = ((const int32_t *)tensor_data(context->inputs[1]))[i];
  }
  transform_all(&run, output, input);
}

/* Defines `name`, and its shape function infer_`name`. */
#define FFT_OP(name, rank, is_real, is_inverse)                                    \
  static const fft_op name = {rank, is_real, is_inverse};                          \
  static void infer_##name(TF_ShapeInferenceContext *context, TF_Status *status) { \
    infer_any(&(name), context, status);                                           \
  }

static void infer_any(const fft_op *op, TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  shape_buffer result;
  if (op->is_real && check_precisions(&context->attrs, status) != TF_OK) return;
  if (fft_rule(op, &inputs, &result, status) == TF_OK)
    rule_set_outputs(context, shape_of(&result), status);
}

FFT_OP(fft1, 1, false, false)
FFT_OP(fft2, 2, false, false)
FFT_OP(fft3, 3, false, false)
FFT_OP(ifft1, 1, false, true)
FFT_OP(ifft2, 2, false, true)
FFT_OP(ifft3, 3, false, true)
FFT_OP(rfft1, 1, true, false)
FFT_OP(rfft2, 2, true, false)
FFT_OP(rfft3, 3, true, false)
FFT_OP(irfft1, 1, true, true)
FFT_OP(irfft2, 2, true, true)
FFT_OP(irfft3, 3, true, true)

#define FFT(name, op, requirement)                                \
  OP(name, infer_##op,                                            \
     KERNEL(.devices = ON_CPU, .code = {.create = create_fft,     \
                                        .compute = compute_fft,   \
                                        .destroy = destroy_fft,   \
                                        .require = (requirement), \
                                        .data = &(op)}))

static const builtin_op ops[] = {
    FFT("FFT", fft1, NULL),
    FFT("FFT2D", fft2, NULL),
    FFT("FFT3D", fft3, NULL),
    FFT("IFFT", ifft1, NULL),
    FFT("IFFT2D", ifft2, NULL),
    FFT("IFFT3D", ifft3, NULL),
    /* These take or give real numbers.
     * Their spectra leave out the half that mirrors the other. */
    FFT("RFFT", rfft1, check_precisions),
    FFT("RFFT2D", rfft2, check_precisions),
    FFT("RFFT3D", rfft3, check_precisions),
    FFT("IRFFT", irfft1, check_precisions),
    FFT("IRFFT2D", irfft2, check_precisions),
    FFT("IRFFT3D", irfft3, check_precisions),
};

OP_TABLE(signal_fft_ops, ops);
