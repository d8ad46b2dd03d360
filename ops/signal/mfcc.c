/* Mfcc: mel-frequency cepstral coefficients of a spectrogram of squared magnitudes.
 *
 * Triangular filters, evenly spaced on the mel scale, add up each frame's magnitudes. The result is
 * the start of the cosine transform of those sums' logarithms. */
#include <math.h>

#include "ops/attributes.h"
#include "ops/family.h"
#include "ops/workspace.h"

enum { MAX_FILTERS = 1 << 16 };

typedef struct mfcc_attrs {
  float lowest, highest; /* in Hz */
  int64_t filters, coefficients;
} mfcc_attrs;

static TF_Code read_attrs(const attr_set *attrs, mfcc_attrs *out, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(rule_attr_float(attrs, "lower_frequency_limit", &out->lowest, status));
  STATUS_RETURN_IF_ERROR(rule_attr_float(attrs, "upper_frequency_limit", &out->highest, status));
  STATUS_RETURN_IF_ERROR(rule_attr_int(attrs, "filterbank_channel_count", &out->filters, status));
  STATUS_RETURN_IF_ERROR(rule_attr_int(attrs, "dct_coefficient_count", &out->coefficients, status));
  if (!(out->lowest >= 0 && out->lowest < out->highest))
    return status_invalid(
        status, "the frequency limits are %g and %g, but must be ascending and not negative",
        (double)out->lowest, (double)out->highest);
  if (out->coefficients < 1 || out->coefficients > out->filters || out->filters > MAX_FILTERS)
    return status_invalid(status,
                          "dct_coefficient_count is %lld and filterbank_channel_count is %lld, but "
                          "they must be in that order within [1, %d]",
                          (long long)out->coefficients, (long long)out->filters, MAX_FILTERS);
  return TF_OK;
}

static double bin_width(int64_t sample_rate, int64_t bins) {
  return 0.5 * (double)sample_rate / (double)(bins - 1);
}

static TF_Code mfcc_rule(const mfcc_attrs *attrs, const rule_inputs *inputs, int64_t dims[3],
                         TF_Status *status) {
  shape input = rule_shape(inputs, 0);
  rule_int rate;
  STATUS_RETURN_IF_ERROR(rule_rank(input, 3, "the spectrogram", status));
  STATUS_RETURN_IF_ERROR(rule_read_int(inputs, 1, 0, "sample_rate", &rate, status));
  int64_t bins = rule_dim(input, 2);
  if (bins != SHAPE_UNKNOWN && bins < 2)
    return status_invalid(status, "the spectrogram has %lld frequencies, but must have at least 2",
                          (long long)bins);
  if (rate.known && rate.value <= 0)
    return status_invalid(status, "sample_rate is %lld, but must be positive",
                          (long long)rate.value);
  if (rate.known && bins != SHAPE_UNKNOWN &&
      attrs->highest / bin_width(rate.value, bins) >= (double)bins)
    return status_invalid(status,
                          "upper_frequency_limit is %g, but must be at most half of the sample "
                          "rate, which is %lld",
                          (double)attrs->highest, (long long)rate.value);
  dims[0] = rule_dim(input, 0);
  dims[1] = rule_dim(input, 1);
  dims[2] = attrs->coefficients;
  return TF_OK;
}

static void infer_mfcc(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  mfcc_attrs attrs;
  int64_t dims[3];
  if (read_attrs(&context->attrs, &attrs, status) == TF_OK &&
      mfcc_rule(&attrs, &inputs, dims, status) == TF_OK)
    rule_set_outputs(context, (shape){3, dims}, status);
}

CREATE_FUNCTION(create_mfcc, mfcc_attrs, read_attrs)

static double to_mel(double hertz) { return 1127 * log1p(hertz / 700); }

typedef struct filter_bank {
  int64_t first_bin, last_bin;
  /* Each bin's place on a scale where the limits are 0 and filters + 1, and the filters peak at the
   * whole numbers between. A bin is shared by the two peaks beside it. */
  double *places;
  double *cosines; /* of 4 * filters steps round the circle, scaled for the transform */
  double *sums;    /* one for each peak and limit, and a spare one */
} filter_bank;

static void filter_bank_fill(filter_bank *bank, const mfcc_attrs *attrs, double width) {
  double filters = (double)attrs->filters, low = to_mel(attrs->lowest);
  double spacing = (to_mel(attrs->highest) - low) / (filters + 1);
  bank->first_bin = (int64_t)(1.5 + attrs->lowest / width);
  bank->last_bin = (int64_t)(attrs->highest / width);
  for (int64_t i = bank->first_bin; i <= bank->last_bin; i++)
    bank->places[i] = fmax(0, fmin((to_mel((double)i * width) - low) / spacing, filters + 1));
  for (int64_t i = 0; i < 4 * attrs->filters; i++)
    bank->cosines[i] = sqrt(2 / filters) * cos(M_PI_2 * (double)i / filters);
}

static void transform_frame(const filter_bank *bank, const mfcc_attrs *attrs, float *out,
                            const float *powers) {
  const double quietest = 1e-12;
  int64_t filters = attrs->filters;
  double *sums = bank->sums;
  memset(sums, 0, (size_t)(filters + 3) * sizeof *sums);
  for (int64_t i = bank->first_bin; i <= bank->last_bin; i++) {
    int64_t below = (int64_t)bank->places[i];
    double magnitude = sqrt((double)powers[i]), share = bank->places[i] - (double)below;
    sums[below] += magnitude * (1 - share);
    sums[below + 1] += magnitude * share;
  }
  for (int64_t j = 1; j <= filters; j++) sums[j] = log(sums[j] < quietest ? quietest : sums[j]);
  for (int64_t k = 0; k < attrs->coefficients; k++) {
    double total = 0;
    for (int64_t j = 1, angle = k; j <= filters; j++, angle += 2 * k) {
      if (angle >= 4 * filters) angle -= 4 * filters;
      total += sums[j] * bank->cosines[angle];
    }
    out[k] = (float)total;
  }
}

static void compute_mfcc(void *state, TF_OpKernelContext *context) {
  const mfcc_attrs *attrs = state;
  rule_inputs inputs = kernel_rule_inputs(context);
  int64_t dims[3];
  if (mfcc_rule(attrs, &inputs, dims, &context->status) != TF_OK) return;
  TF_Tensor *output = kernel_allocate_output(context, 0, (shape){3, dims});
  if (!output || output->count == 0) return;
  const TF_Tensor *input = context->inputs[0];
  int64_t bins = tensor_dims(input)[2];
  workspace space = {.context = context};
  double *tables = workspace_zeroed(&space, bins + 5 * attrs->filters + 3, sizeof *tables);
  if (!tables) return;
  filter_bank bank = {0, 0, tables, tables + bins, tables + bins + 4 * attrs->filters};
  filter_bank_fill(&bank, attrs,
                   bin_width(*(const int32_t *)tensor_data(context->inputs[1]), bins));
  for (int64_t i = 0; i < dims[0] * dims[1]; i++) {
    transform_frame(&bank, attrs, (float *)tensor_data(output) + i * dims[2],
                    (const float *)tensor_data(input) + i * bins);
  }
  workspace_release(&space);
}

static const builtin_op ops[] = {
    OP("Mfcc", infer_mfcc,
       KERNEL(.devices = ON_CPU,
              .code = {.create = create_mfcc, .compute = compute_mfcc, .destroy = mem_free})),
};

OP_TABLE(signal_mfcc_ops, ops);
