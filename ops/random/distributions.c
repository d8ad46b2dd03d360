#include "ops/random/distributions.h"

#include <math.h>

#include "core/half.h"
#include "ops/host.h"
#include "ops/random/source.h"

/* Numbers are made in groups, one for each block: two numbers of 64 bits, or four smaller ones.
 * They are worked on a batch of groups at a time. */
enum { BATCH_BLOCKS = 64, BATCH_WORDS = BATCH_BLOCKS * PHILOX_BLOCK_WORDS };

/* The words, and then in their place the numbers. Halves are held as floats. */
typedef union batch {
  uint32_t words[BATCH_WORDS];
  uint64_t pairs[BATCH_WORDS / 2];
  float floats[BATCH_WORDS];
  double doubles[BATCH_WORDS / 2];
} batch;

static int group_size(TF_DataType dtype) { return dtype_size(dtype) == 8 ? 2 : 4; }

static float unit_float(uint32_t word) { return (float)(int32_t)(word & 0x7fffff) * 0x1p-23F; }

/* The Box-Muller transform makes two normal numbers from two uniform ones. */

static void normal_floats(uint32_t first, uint32_t second, float *out) {
  float uniform = unit_float(first), sine, cosine;
  float radius = sqrtf(-2 * logf(uniform < 1e-7F ? 1e-7F : uniform));
  sincosf((float)(2 * M_PI * unit_float(second)), &sine, &cosine);
  out[0] = sine * radius;
  out[1] = cosine * radius;
}

void random_normal_doubles(const uint32_t *block, double *out) {
  double uniform = philox_unit_double(block[0], block[1]), sine, cosine;
  double radius = sqrt(-2 * log(uniform < 1e-7 ? 1e-7 : uniform));
  sincos(2 * M_PI * philox_unit_double(block[2], block[3]), &sine, &cosine);
  out[0] = sine * radius;
  out[1] = cosine * radius;
}

/* Each group has a stretch of the stream to itself, since it may reject any number of draws. */
static void truncated_normal(const random_fill *fill, int64_t first, int groups, batch *out) {
  int size = group_size(fill->output->dtype);
  for (int group = 0; group < groups; group++) {
    uint64_t numbers = (uint64_t)(first + group) * size;
    philox_reader reader = {
        .stream = philox_skipped(fill->stream,
                                 numbers * (RANDOM_BLOCKS_PER_NUMBER / PHILOX_BLOCK_WORDS))};
    for (int at = group * size, end = at + size; at < end;) {
      uint32_t words[] = {philox_read(&reader), 0, 0, 0};
      words[1] = philox_read(&reader);
      if (size == 2) {
        double drawn[2];
        words[2] = philox_read(&reader);
        words[3] = philox_read(&reader);
        random_normal_doubles(words, drawn);
        for (int i = 0; i < 2 && at < end; i++)
          if (fabs(drawn[i]) < 2) out->doubles[at++] = drawn[i];
      } else {
        float drawn[2];
        normal_floats(words[0], words[1], drawn);
        for (int i = 0; i < 2 && at < end; i++)
          if (fabsf(drawn[i]) < 2) out->floats[at++] = drawn[i];
      }
    }
  }
}

static void uniform(TF_DataType dtype, ptrdiff_t count, batch *self) {
  if (dtype == TF_DOUBLE) {
    for (ptrdiff_t i = 0; i < count; i++)
      self->doubles[i] = philox_unit_double(self->words[2 * i], self->words[2 * i + 1]);
    return;
  }
  /* A half takes as many of a word's low bits as its fraction has. */
  int unused_bits = dtype == TF_HALF ? 13 : dtype == TF_BFLOAT16 ? 16 : 0;
  for (ptrdiff_t i = 0; i < count; i++) self->floats[i] = unit_float(self->words[i] << unused_bits);
}

static void normal(TF_DataType dtype, ptrdiff_t count, batch *self) {
  for (ptrdiff_t i = 0; i < count; i += 2) {
    if (dtype == TF_DOUBLE) {
      uint32_t block[PHILOX_BLOCK_WORDS];
      memcpy(block, &self->words[2 * i], sizeof block);
      random_normal_doubles(block, &self->doubles[i]);
    } else {
      normal_floats(self->words[i], self->words[i + 1], &self->floats[i]);
    }
  }
}

static void in_range(const random_fill *fill, ptrdiff_t count, batch *self) {
  if (fill->output->dtype == TF_INT64)
    for (ptrdiff_t i = 0; i < count; i++)
      self->pairs[i] = fill->least + self->pairs[i] % fill->range;
  else
    for (ptrdiff_t i = 0; i < count; i++)
      self->words[i] = (uint32_t)fill->least + self->words[i] % (uint32_t)fill->range;
}

static void draw(const random_fill *fill, int64_t first, int groups, batch *out) {
  if (fill->distribution == RANDOM_TRUNCATED_NORMAL) {
    truncated_normal(fill, first, groups, out);
    return;
  }
  TF_DataType dtype = fill->output->dtype;
  philox stream = philox_skipped(fill->stream, (uint64_t)first);
  philox_generate(&stream, out->words, groups);
  int count = groups * group_size(dtype);
  if (fill->distribution == RANDOM_UNIFORM) uniform(dtype, count, out);
  if (fill->distribution == RANDOM_NORMAL) normal(dtype, count, out);
  if (fill->distribution == RANDOM_RANGE) in_range(fill, count, out);
}

static void fill_groups(void *job, int64_t begin, int64_t end) {
  const random_fill *fill = job;
  TF_DataType dtype = fill->output->dtype;
  int64_t size = group_size(dtype);
  batch numbers = {0};
  for (int64_t group = begin; group < end; group += BATCH_BLOCKS) {
    int groups = end - group < BATCH_BLOCKS ? (int)(end - group) : BATCH_BLOCKS;
    draw(fill, group, groups, &numbers);
    int64_t first = group * size, left = fill->output->count - first;
    int64_t count = groups * size < left ? groups * size : left;
    void *to = (char *)tensor_data(fill->output) + first * dtype_size(dtype);
    if (dtype_is_half(dtype))
      for (int64_t i = 0; i < count; i++)
        ((uint16_t *)to)[i] = half_narrow(dtype, numbers.floats[i]);
    else
      memcpy(to, &numbers, count * dtype_size(dtype));
  }
}

void random_fill_run(TF_OpKernelContext *context, random_fill *fill) {
  enum { UNIFORM_WORK = 600, NORMAL_WORK = 3000 };
  int size = group_size(fill->output->dtype);
  bool is_normal =
      fill->distribution == RANDOM_NORMAL || fill->distribution == RANDOM_TRUNCATED_NORMAL;
  kernel_parallel_for(context, (fill->output->count + size - 1) / size,
                      is_normal ? NORMAL_WORK : UNIFORM_WORK, fill_groups, fill);
}
