#include "ops/linalg/contraction.h"

enum { A, B, C = EINSUM_OUTPUT };

/* A label's role is the set of tensors that have it. */
enum {
  ROWS = 1 << A | 1 << C,
  COLUMNS = 1 << B | 1 << C,
  DEPTH = 1 << A | 1 << B,
  BATCH = 1 << A | 1 << B | 1 << C,
};

typedef contraction_axis axis;

#define FOR_AXES(at, self, wanted_role)                                         \
  for (axis * (at) = (self)->axes; (at) < (self)->axes + (self)->count; (at)++) \
    if ((at)->role == (wanted_role))

/* Returns whether a label repeats. */
static bool add_tensor(contraction *self, int tensor, const einsum_term *term, shape dims) {
  bool repeats = false;
  int64_t stride = 1;
  for (int dim = dims.rank - 1; dim >= 0; stride *= dims.dims[dim--]) {
    if (dims.dims[dim] == 1) continue;
    int label = einsum_label(term, dims.rank, dim), index = 0;
    while (index < self->count && self->axes[index].label != label) index++;
    axis *found = &self->axes[index];
    if (index == self->count) self->axes[self->count++] = (axis){label, 0, dims.dims[dim], {0}};
    repeats |= found->strides[tensor] != 0;
    found->role |= 1 << tensor;
    found->strides[tensor] += stride;
  }
  return repeats;
}

/* A role's axes as one dimension of a tensor. */
typedef struct merged {
  int64_t size, stride;
  bool is_even; /* whether that one stride reaches them all */
} merged;

static merged merge(contraction *self, int tensor, int role) {
  merged all = {1, 1, true};
  FOR_AXES(at, self, role) {
    if (all.size == 1) all.stride = at->strides[tensor];
    all.is_even &= at->strides[tensor] == all.stride * all.size;
    all.size *= at->size;
  }
  return all;
}

/* Gives a tensor dense strides, with `roles` from the innermost out, and new memory. The map leads
 * from the old place to the new. */
static bool relocate(contraction *self, int tensor, const int *roles, int role_count,
                     strided_map *map) {
  int64_t count = 1;
  strided_map_init(map);
  for (int i = 0; i < role_count; i++) {
    FOR_AXES(at, self, roles[i]) {
      strided_map_add(map, at->size, count, at->strides[tensor]);
      at->strides[tensor] = count;
      count *= at->size;
    }
  }
  self->data[tensor] = self->tools->take(self->space, self->dtype, count);
  return self->data[tensor];
}

static bool rearrange_input(contraction *self, int input, const int *roles, int role_count) {
  const void *from = self->data[input];
  strided_map map;
  return relocate(self, input, roles, role_count, &map) &&
         self->tools->copy(self->context, self->dtype, self->data[input], from, &map);
}

/* Sums an input over the labels that no other tensor has, as a product with a column of ones. */
static bool sum_own_labels(contraction *self, int input) {
  const int roles[] = {1 << input, input == A ? DEPTH : COLUMNS, input == A ? ROWS : DEPTH, BATCH};
  merged summed = merge(self, input, roles[0]);
  if (summed.size == 1) return true;
  if (!summed.is_even) {
    if (!rearrange_input(self, input, roles, COUNT_OF(roles))) return false;
    summed.stride = 1;
  }
  product sum = {.dtype = self->dtype, .a = self->data[input], .b = self->one};
  strided_map kept;
  if (!relocate(self, input, roles + 1, COUNT_OF(roles) - 1, &kept)) return false;
  product_dim batch[STRIDED_MAX_RANK];
  for (int i = 0; i < kept.rank; i++)
    batch[i] = (product_dim){kept.dims[i].size, kept.dims[i].from, 0, kept.dims[i].to};
  sum.c = self->data[input];
  sum.sizes = (matmul_sizes){1, summed.size, 1};
  sum.a_strides = (matrix_strides){kept.rank > 0 ? batch[0].a : 0, summed.stride};
  sum.c_row_stride = 1;
  self->tools->multiply(self->context, &sum, batch, kept.rank);
  return true;
}

static void copy_to_output(contraction *self) {
  strided_map map;
  strided_map_init(&map);
  FOR_AXES(at, self, ROWS) strided_map_add(&map, at->size, at->strides[C], at->strides[A]);
  self->tools->copy(self->context, self->dtype, self->data[C], self->data[A], &map);
}

/* Sees an input as matrices, rearranging it unless its rows or its columns are contiguous. */
static bool view_input(contraction *self, int input, int row_role, int column_role,
                       matrix_strides *out) {
  merged rows = merge(self, input, row_role), columns = merge(self, input, column_role);
  bool is_contiguous = (rows.size > 1 && rows.stride == 1) ||
                       (columns.size > 1 && columns.stride == 1) || rows.size * columns.size == 1;
  if (rows.is_even && columns.is_even && is_contiguous) {
    *out = (matrix_strides){rows.stride, columns.stride};
    return true;
  }
  *out = (matrix_strides){columns.size, 1};
  return rearrange_input(self, input, (const int[]){column_role, row_role, BATCH}, 3);
}

/* Makes a map lead back, and keeps the target's innermost dimension first. */
static void invert(strided_map *map) {
  for (int i = 0; i < map->rank; i++) {
    strided_dim turned = {map->dims[i].size, map->dims[i].from, map->dims[i].to};
    int place = i;
    for (; place > 0 && map->dims[place - 1].to > turned.to; place--)
      map->dims[place] = map->dims[place - 1];
    map->dims[place] = turned;
  }
}

static void multiply(contraction *self) {
  /* The input that has the output's innermost label goes on the right, to give the columns. */
  bool swaps = self->count > 0 && self->axes[0].role == ROWS;
  int left = swaps ? B : A, right = swaps ? A : B;
  int row_role = swaps ? COLUMNS : ROWS, column_role = swaps ? ROWS : COLUMNS;
  product job = {.dtype = self->dtype};
  if (!view_input(self, left, row_role, DEPTH, &job.a_strides) ||
      !view_input(self, right, DEPTH, column_role, &job.b_strides))
    return;

  void *output = self->data[C];
  merged rows = merge(self, C, row_role), columns = merge(self, C, column_role);
  bool in_place = rows.is_even && columns.is_even && columns.stride == 1;
  strided_map map;
  if (!in_place && !relocate(self, C, (const int[]){column_role, row_role, BATCH}, 3, &map)) return;
  job.sizes = (matmul_sizes){rows.size, merge(self, A, DEPTH).size, columns.size};
  job.a = self->data[left];
  job.b = self->data[right];
  job.c = self->data[C];
  job.c_row_stride = in_place ? rows.stride : columns.size;
  product_dim batch[STRIDED_MAX_RANK];
  int rank = 0;
  FOR_AXES(at, self, BATCH) {
    batch[rank++] = (product_dim){at->size, at->strides[left], at->strides[right], at->strides[C]};
  }
  self->tools->multiply(self->context, &job, batch, rank);
  if (in_place) return;
  invert(&map);
  self->tools->copy(self->context, self->dtype, output, job.c, &map);
}

void contraction_init(contraction *self, TF_OpKernelContext *context,
                      const einsum_equation *equation) {
  self->context = context;
  self->count = 0;
  self->has_gaps = add_tensor(self, C, &equation->terms[C], tensor_shape(context->outputs[0]));
  for (int i = 0; i < equation->input_count; i++)
    add_tensor(self, i, &equation->terms[i], tensor_shape(context->inputs[i]));
  self->sums_an_input = merge(self, A, 1 << A).size > 1 || merge(self, B, 1 << B).size > 1;
}

void contraction_run(contraction *self) {
  int input_count = self->context->plan->input_count;
  for (int i = 0; i < input_count; i++)
    if (!sum_own_labels(self, i)) return;
  if (input_count == 1)
    copy_to_output(self);
  else
    multiply(self);
}
