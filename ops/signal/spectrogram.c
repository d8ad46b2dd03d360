/* AudioSpectrogram: the magnitudes of the spectra of windows that slide along each channel. Like
 * TensorFlow's it computes in double, which keeps quiet frequencies clear of loud ones' errors. */
#include <math.h>

#include "ops/family.h"
#include "ops/signal/transform.h"
#include "ops/workspace.h"

typedef struct spectrogram_attrs {
  int64_t window, stride;
  int64_t fft_length; /* the window's, rounded up to a power of two */
} spectrogram_attrs;

typedef struct spectrogram_kernel {
  spectrogram_attrs attrs;
  bool is_squared;
  fft_cache cache;
} spectrogram_kernel;

static TF_Code read_attrs(const attr_set *attrs, spectrogram_attrs *out, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(rule_attr_int(attrs, "window_size", &out->window, status));
  STATUS_RETURN_IF_ERROR(rule_attr_int(attrs, "stride", &out->stride, status));
  if (out->window < 2 || out->window > INT32_MAX || out->stride < 1 || out->stride > INT32_MAX)
    return status_invalid(status,
                          "window_size is %lld and stride is %lld, but they must be in [2, 2^31) "
                          "and [1, 2^31)",
                          (long long)out->window, (long long)out->stride);
  for (out->fft_length = 2; out->fft_length < out->window;) out->fft_length *= 2;
  return TF_OK;
}

/* The input is [samples, channels], and the result [channels, frames, frequencies]. */
static TF_Code spectrogram_rule(const spectrogram_attrs *attrs, shape input, int64_t dims[3],
                                TF_Status *status) {
  STATUS_RETURN_IF_ERROR(rule_rank(input, 2, "the input", status));
  int64_t samples = rule_dim(input, 0);
  dims[0] = rule_dim(input, 1);
  dims[1] = samples < attrs->window ? 0 : 1 + (samples - attrs->window) / attrs->stride;
  if (samples == SHAPE_UNKNOWN) dims[1] = SHAPE_UNKNOWN;
  dims[2] = attrs->fft_length / 2 + 1;
  return TF_OK;
}

static void infer_spectrogram(TF_ShapeInferenceContext *context, TF_Status *status) {
  spectrogram_attrs attrs;
  int64_t dims[3];
  if (read_attrs(&context->attrs, &attrs, status) == TF_OK &&
      spectrogram_rule(&attrs, context->inputs[0], dims, status) == TF_OK)
    rule_set_outputs(context, (shape){3, dims}, status);
}

static void *create_spectrogram(TF_OpKernelConstruction *construction) {
  spectrogram_kernel *self = kernel_new_state(construction, sizeof *self);
  if (!self) return NULL;
  fft_cache_init(&self->cache);
  rule_attr_bool(&construction->attrs, "magnitude_squared", &self->is_squared,
                 &construction->status);
  read_attrs(&construction->attrs, &self->attrs, &construction->status);
  return self;
}

static void destroy_spectrogram(void *state) {
  spectrogram_kernel *self = state;
  if (self) fft_cache_destroy(&self->cache);
  mem_free(self);
}

/* Frames are numbered as the output's rows are. */
static void cut_frame(const spectrogram_attrs *attrs, const TF_Tensor *input, int64_t frames,
                      int64_t index, const double *weights, double *frame) {
  int64_t channels = tensor_dims(input)[1];
  const float *samples = tensor_data(input);
  samples += index % frames * attrs->stride * channels + index / frames;
  for (int64_t i = 0; i < attrs->window; i++) frame[i] = samples[i * channels] * weights[i];
  for (int64_t i = attrs->window; i < attrs->fft_length; i++) frame[i] = 0;
}

static void compute_spectrogram(void *state, TF_OpKernelContext *context) {
  enum { BLOCK_SAMPLES = 1 << 16 };
  spectrogram_kernel *self = state;
  const spectrogram_attrs *attrs = &self->attrs;
  const TF_Tensor *input = context->inputs[0];
  int64_t dims[3];
  if (spectrogram_rule(attrs, tensor_shape(input), dims, &context->status) != TF_OK) return;
  TF_Tensor *output = kernel_allocate_output(context, 0, (shape){3, dims});
  if (!output || output->count == 0) return;

  int64_t length = attrs->fft_length, bins = dims[2], total = dims[0] * dims[1];
  int64_t block = length < BLOCK_SAMPLES ? BLOCK_SAMPLES / length : 1;
  if (block > total) block = total;
  workspace space = {.context = context};
  double *hann = workspace_take(&space, length + block * (length + 2 * bins), sizeof *hann);
  if (!hann) return;
  double *frames = hann + length, *spectra = frames + block * length;
  for (int64_t i = 0; i < attrs->window; i++)
    hann[i] = 0.5 - 0.5 * cos(2 * M_PI * (double)i / (double)attrs->window);
  for (int64_t first = 0; first < total; first += block) {
    int64_t count = total - first < block ? total - first : block;
    for (int64_t i = 0; i < count; i++)
      cut_frame(attrs, input, dims[1], first + i, hann, frames + i * length);
    fft_axis rows = {true, true, false, count, length, 1, spectra, frames, length};
    if (!fft_transform(context, &self->cache, &rows)) break;
    float *out = (float *)tensor_data(output) + first * bins;
    for (int64_t i = 0; i < count * bins; i++) {
      double power = spectra[2 * i] * spectra[2 * i] + spectra[2 * i + 1] * spectra[2 * i + 1];
      out[i] = (float)(self->is_squared ? power : sqrt(power));
    }
  }
  workspace_release(&space);
}

static const builtin_op ops[] = {
    OP("AudioSpectrogram", infer_spectrogram,
       KERNEL(.devices = ON_CPU, .code = {.create = create_spectrogram,
                                          .compute = compute_spectrogram,
                                          .destroy = destroy_spectrogram})),
};

OP_TABLE(signal_spectrogram_ops, ops);
