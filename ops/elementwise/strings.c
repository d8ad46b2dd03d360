#include "ops/elementwise/strings.h"

#include "core/tstring.h"
#include "ops/broadcast.h"
#include "ops/elementwise/map.h"

/* Sets element `index` of output 0. Returns false if memory ran out. */
typedef bool pair_function(TF_OpKernelContext *context, int64_t index, const TF_TString *x,
                           const TF_TString *y);

static ALWAYS_INLINE void for_each_pair(TF_OpKernelContext *context, pair_function function) {
  shape shapes[] = {tensor_shape(context->inputs[0]), tensor_shape(context->inputs[1])}, result;
  int64_t dims[SHAPE_MAX_RANK];
  if (!map_match_shapes(context, shapes, dims, &result)) return;
  const TF_Tensor *output = kernel_allocate_output(context, 0, result);
  if (!output || output->count == 0) return;
  broadcast_walk walk;
  broadcast_walk_init(&walk, shapes[0], shapes[1], result);
  int64_t length = walk.dims[0].size;
  for (int64_t row = 0; row < output->count / length; row++) {
    const TF_TString *xs = tensor_data(context->inputs[0]), *ys = tensor_data(context->inputs[1]);
    int64_t rest = row;
    for (int d = 1; d < walk.rank; rest /= walk.dims[d++].size) {
      xs += rest % walk.dims[d].size * walk.dims[d].strides[0];
      ys += rest % walk.dims[d].size * walk.dims[d].strides[1];
    }
    for (int64_t i = 0; i < length; i++) {
      if (function(context, row * length + i, xs + i * walk.dims[0].strides[0],
                   ys + i * walk.dims[0].strides[1]))
        continue;
      status_no_memory(&context->status);
      return;
    }
  }
}

static bool join(TF_OpKernelContext *context, int64_t index, const TF_TString *x,
                 const TF_TString *y) {
  text both = {0};
  text_add_bytes(&both, TF_StringGetDataPointer(x), TF_StringGetSize(x));
  text_add_bytes(&both, TF_StringGetDataPointer(y), TF_StringGetSize(y));
  TF_TString *result = (TF_TString *)tensor_data(context->outputs[0]) + index;
  bool succeeded = !both.failed && tstring_assign(result, both.data, both.length);
  text_destroy(&both);
  return succeeded;
}

static bool compare(TF_OpKernelContext *context, int64_t index, const TF_TString *x,
                    const TF_TString *y) {
  const elementwise_op *op = context->plan->code.data;
  size_t size = TF_StringGetSize(x);
  bool is_equal =
      size == TF_StringGetSize(y) &&
      (size == 0 || memcmp(TF_StringGetDataPointer(x), TF_StringGetDataPointer(y), size) == 0);
  ((bool *)tensor_data(context->outputs[0]))[index] = is_equal == (op->function == MAP_Equal);
  return true;
}

void map_join_strings(void *state UNUSED, TF_OpKernelContext *context) {
  for_each_pair(context, join);
}

void map_compare_strings(void *state UNUSED, TF_OpKernelContext *context) {
  for_each_pair(context, compare);
}
