/* The FakeQuantWithMinMax ops and their gradients, which quantization-aware training leaves in a
 * model. Each rounds floats to the nearest of the levels that an integer of a few bits could stand
 * for. The range is a pair of attributes, a pair of scalars, or a pair for each channel. */
#include "ops/elementwise/fake_quant.h"

#include <math.h>

#include "ops/family.h"
#include "ops/workspace.h"

typedef enum range_source { RANGE_IN_ATTRS, RANGE_IN_SCALARS, RANGE_PER_CHANNEL } range_source;

/* A row's `data`. */
typedef struct fake_quant_op {
  range_source source;
  bool is_gradient; /* then input 0 is the gradient, and the other inputs follow it */
} fake_quant_op;

typedef struct settings {
  fake_quant_op op;
  float lowest, highest; /* of the integers */
  float min, max;        /* for RANGE_IN_ATTRS */
} settings;

static TF_Code read_settings(fake_quant_op op, const attr_set *attrs, settings *out,
                             TF_Status *status) {
  int64_t bits;
  bool is_narrow;
  STATUS_RETURN_IF_ERROR(rule_attr_int(attrs, "num_bits", &bits, status));
  STATUS_RETURN_IF_ERROR(rule_attr_bool(attrs, "narrow_range", &is_narrow, status));
  if (bits < 2 || bits > 16)
    return status_invalid(status, "num_bits is %lld, but must be from 2 to 16", (long long)bits);
  *out = (settings){.op = op, .lowest = is_narrow, .highest = (float)((1 << bits) - 1)};
  if (op.source != RANGE_IN_ATTRS) return TF_OK;
  STATUS_RETURN_IF_ERROR(rule_attr_float(attrs, "min", &out->min, status));
  STATUS_RETURN_IF_ERROR(rule_attr_float(attrs, "max", &out->max, status));
  if (out->min < out->max) return TF_OK;
  return status_invalid(status, "min is %g, but must be less than max, %g", out->min, out->max);
}

/* Gives the shapes of the data and of each end of the range. */
static TF_Code fake_quant_rule(fake_quant_op op, const rule_inputs *inputs, shape_buffer *data,
                               shape_buffer *ends, TF_Status *status) {
  int first_end = 1 + op.is_gradient;
  shape_buffer_set(data, rule_shape(inputs, 0));
  STATUS_RETURN_IF_ERROR(rule_merge_shape(data, rule_shape(inputs, op.is_gradient),
                                          "the gradients and the inputs", status));
  ends->rank = op.source == RANGE_PER_CHANNEL;
  if (op.source == RANGE_IN_ATTRS) return TF_OK;
  if (op.source == RANGE_PER_CHANNEL) {
    STATUS_RETURN_IF_ERROR(rule_rank_at_least(shape_of(data), 1, "the input", status));
    ends->dims[0] = rule_dim(shape_of(data), -1);
  }
  for (int i = 0; i < 2; i++) {
    shape end = rule_shape(inputs, first_end + i);
    const char *name = i == 0 ? "min" : "max";
    STATUS_RETURN_IF_ERROR(rule_rank(end, ends->rank, name, status));
    if (ends->rank == 1 && !rule_merge_dim(&ends->dims[0], rule_dim(end, 0)))
      return status_invalid(status,
                            "%s has shape %s, but must have one element for each of %lld channels",
                            name, SHAPE_STRING(end), (long long)ends->dims[0]);
  }
  return TF_OK;
}

static void infer(fake_quant_op op, TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  shape_buffer data, ends;
  if (read_settings(op, &context->attrs, &(settings){0}, status) != TF_OK ||
      fake_quant_rule(op, &inputs, &data, &ends, status) != TF_OK ||
      rule_set_outputs(context, shape_of(&ends), status) != TF_OK)
    return;
  shape_inference_set_output(context, 0, shape_of(&data), status);
}

static void *create(TF_OpKernelConstruction *construction) {
  const fake_quant_op *op = construction->plan->code.data;
  settings *self = kernel_new_state(construction, sizeof *self);
  if (self) read_settings(*op, &construction->attrs, self, &construction->status);
  return self;
}

/* Shifts a range a little, so that zero is one of its levels. [0, 0] is left as zeros. */
static void set_range(const settings *self, const quantized_ranges *ranges, int64_t c, float min,
                      float max) {
  if (min == 0 && max == 0) return;
  float steps = self->highest - self->lowest, step = (max - min) / steps;
  float zero = roundf(fminf(fmaxf(self->lowest - min / step, self->lowest), self->highest));
  ranges->step[c] = step;
  ranges->steps_per_unit[c] = steps / (max - min);
  ranges->min[c] = (self->lowest - zero) * step;
  ranges->max[c] = (self->highest - zero) * step;
  ranges->zero[c] = floorf(-ranges->min[c] * ranges->steps_per_unit[c] + 0.5F);
}

/* A gradient goes to the input if that is in range, and else to the end that it was clamped to.
 * `sums` are two zeros for each channel. */
static void route_gradients(TF_OpKernelContext *context, const quantized_ranges *ranges,
                            double *sums) {
  int64_t channels = ranges->channels;
  const float *gradients = tensor_data(context->inputs[0]),
              *input = tensor_data(context->inputs[1]);
  float *output = tensor_data(context->outputs[0]);
  for (int64_t at = 0; at < context->outputs[0]->count; at += channels) {
    for (int64_t c = 0; c < channels; c++) {
      float gradient = gradients[at + c], x = input[at + c];
      bool passes_all = ranges->step[c] == 0;
      output[at + c] =
          gradient * (float)(passes_all || (x >= ranges->min[c] && x <= ranges->max[c]));
      if (passes_all) continue;
      sums[2 * c] += gradient * (float)(x < ranges->min[c]);
      sums[2 * c + 1] += gradient * (float)(x > ranges->max[c]);
    }
  }
  for (int k = 1; k < context->plan->output_count; k++)
    for (int64_t c = 0; c < channels; c++)
      ((float *)tensor_data(context->outputs[k]))[c] = (float)sums[2 * c + k - 1];
}

static void compute(void *state, TF_OpKernelContext *context) {
  const settings *self = state;
  rule_inputs inputs = kernel_rule_inputs(context);
  shape_buffer data, ends;
  if (fake_quant_rule(self->op, &inputs, &data, &ends, &context->status) != TF_OK) return;
  TF_Tensor *output = kernel_forward_or_allocate_output(context, 0, shape_of(&data), 1);
  if (!output) return;
  for (int k = 1; k < context->plan->output_count; k++)
    if (!kernel_allocate_output(context, k, shape_of(&ends))) return;
  int64_t channels = ends.rank == 1 ? ends.dims[0] : 1;
  if (channels == 0) return;

  const float *mins = &self->min, *maxes = &self->max;
  if (self->op.source != RANGE_IN_ATTRS) {
    mins = tensor_data(context->inputs[inputs.count - 2]);
    maxes = tensor_data(context->inputs[inputs.count - 1]);
  }
  workspace space = {.context = context};
  double *sums = workspace_zeroed(&space, channels, 2 * sizeof(double) + 5 * sizeof(float));
  if (!sums) return;
  float *room = (float *)(sums + 2 * channels);
  quantized_ranges ranges = {.channels = channels,
                             .min = room,
                             .max = room + channels,
                             .step = room + 2 * channels,
                             .steps_per_unit = room + 3 * channels,
                             .zero = room + 4 * channels,
                             .divides = self->op.source == RANGE_IN_SCALARS};
  for (int64_t c = 0; c < channels; c++) set_range(self, &ranges, c, mins[c], maxes[c]);
  if (self->op.is_gradient)
    route_gradients(context, &ranges, sums);
  else
    kernel_host_engines(context)->math->fake_quantize(context, &ranges, output, context->inputs[0]);
  workspace_release(&space);
}

#define VARIANT(name, ...)                                                         \
  static const fake_quant_op name = {__VA_ARGS__};                                 \
  static void infer_##name(TF_ShapeInferenceContext *context, TF_Status *status) { \
    infer(name, context, status);                                                  \
  }

VARIANT(by_attrs, RANGE_IN_ATTRS, false)
VARIANT(by_scalars, RANGE_IN_SCALARS, false)
VARIANT(by_channel, RANGE_PER_CHANNEL, false)
VARIANT(gradient_by_attrs, RANGE_IN_ATTRS, true)
VARIANT(gradient_by_scalars, RANGE_IN_SCALARS, true)
VARIANT(gradient_by_channel, RANGE_PER_CHANNEL, true)

#define FAKE_QUANT(name, variant) \
  OP(name, infer_##variant,       \
     KERNEL(.devices = ON_CPU,    \
            .code = {             \
                .create = create, .compute = compute, .destroy = mem_free, .data = &(variant)}))

static const builtin_op ops[] = {
    FAKE_QUANT("FakeQuantWithMinMaxArgs", by_attrs),
    FAKE_QUANT("FakeQuantWithMinMaxVars", by_scalars),
    FAKE_QUANT("FakeQuantWithMinMaxVarsPerChannel", by_channel),
    FAKE_QUANT("FakeQuantWithMinMaxArgsGradient", gradient_by_attrs),
    FAKE_QUANT("FakeQuantWithMinMaxVarsGradient", gradient_by_scalars),
    FAKE_QUANT("FakeQuantWithMinMaxVarsPerChannelGradient", gradient_by_channel),
};

OP_TABLE(elementwise_fake_quant_ops, ops);
