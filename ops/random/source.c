#include "ops/random/source.h"

#include <errno.h>
#include <sys/random.h>

#include "core/fork.h"
#include "core/lock.h"

/* A vector whose length is in [least, most]. */
static TF_Code length_rule(shape given, int64_t least, int64_t most, const char *what,
                           TF_Status *status) {
  STATUS_RETURN_IF_ERROR(rule_rank(given, 1, what, status));
  int64_t length = rule_dim(given, 0);
  if (length == SHAPE_UNKNOWN || (length >= least && length <= most)) return TF_OK;
  return status_invalid(status, "%s has shape %s, but must have shape [%lld]", what,
                        SHAPE_STRING(given), (long long)least);
}

TF_Code random_algorithm_rule(const rule_inputs *inputs, int index, TF_Status *status) {
  rule_int algorithm;
  STATUS_RETURN_IF_ERROR(rule_read_int(inputs, index, 0, "alg", &algorithm, status));
  if (!algorithm.known || algorithm.value == RANDOM_PHILOX ||
      algorithm.value == RANDOM_ANY_ALGORITHM)
    return TF_OK;
  return status_invalid(status, "alg is %lld, but must be %d for Philox, or %d to leave the choice",
                        (long long)algorithm.value, RANDOM_PHILOX, RANDOM_ANY_ALGORITHM);
}

TF_Code random_seed_type_rule(TF_DataType dtype, TF_Status *status) {
  if (dtype != TF_UINT32 && dtype != TF_UINT64) return TF_OK;
  return status_invalid(status, "seed is %s, but must be int32 or int64", dtype_name(dtype));
}

TF_Code random_source_rule(random_source source, const rule_inputs *inputs, int first,
                           TF_Status *status) {
  if (source == RANDOM_STATEFUL) return TF_OK;
  if (source == RANDOM_SEED) {
    if (rule_is_in_kernel(inputs))
      STATUS_RETURN_IF_ERROR(random_seed_type_rule(rule_value(inputs, first)->dtype, status));
    return length_rule(rule_shape(inputs, first), 2, 2, "seed", status);
  }
  STATUS_RETURN_IF_ERROR(length_rule(rule_shape(inputs, first), 1, 1, "key", status));
  STATUS_RETURN_IF_ERROR(random_algorithm_rule(inputs, first + 2, status));
  return length_rule(rule_shape(inputs, first + 1), 2, INT64_MAX, "counter", status);
}

typedef struct seeded_state {
  uint64_t seed, seed2;
  _Atomic uint64_t used_blocks;
} seeded_state;

void *random_create(TF_OpKernelConstruction *construction) {
  if (!(construction->plan->def->flags & OP_STATEFUL)) return NULL;
  uint64_t seed = (uint64_t)kernel_attr(construction, "seed").bits;
  uint64_t seed2 = (uint64_t)kernel_attr(construction, "seed2").bits;
  if (seed == 0 && seed2 == 0) return NULL;
  seeded_state *state = kernel_new_state(construction, sizeof *state);
  if (state) *state = (seeded_state){seed, seed2, 0};
  return state;
}

/* Ops without a seed share one stream. The child of a fork seeds it again, or it would repeat its
 * parent's numbers. */
static TF_Code take_unseeded(uint64_t blocks, philox *out, TF_Status *status) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static philox stream;
  static unsigned generation;
  mutex_lock(&lock);
  int error = generation == fork_generation || getentropy(&stream, sizeof stream) == 0 ? 0 : errno;
  if (!error) generation = fork_generation;
  *out = stream;
  stream.counter += blocks;
  mutex_unlock(&lock);
  if (!error) return TF_OK;
  return status_set(status, TF_UNAVAILABLE,
                    "the system gave no random seed (errno %d); set the attribute seed", error);
}

bool random_stream(random_source source, void *state, TF_OpKernelContext *context, int first,
                   uint64_t blocks, philox *out) {
  if (source == RANDOM_KEY_COUNTER_ALG) {
    const uint64_t *counter = tensor_data(context->inputs[first + 1]);
    *out = (philox){*(const uint64_t *)tensor_data(context->inputs[first]),
                    (__uint128_t)counter[1] << 64 | counter[0]};
  } else if (source == RANDOM_SEED) {
    const TF_Tensor *input = context->inputs[first];
    rule_ints seed = {2, true, input->dtype, tensor_data(input)};
    *out = philox_of_seed((uint64_t)rule_int_at(&seed, 0), (uint64_t)rule_int_at(&seed, 1));
  } else if (state) {
    seeded_state *self = state;
    uint64_t used = atomic_fetch_add_explicit(&self->used_blocks, blocks, memory_order_relaxed);
    *out = (philox){self->seed, (__uint128_t)self->seed2 << 64 | used};
  } else {
    return take_unseeded(blocks, out, &context->status) == TF_OK;
  }
  return true;
}
