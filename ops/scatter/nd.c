#include "ops/scatter/nd.h"

#include "core/tstring.h"
#include "ops/array/gather.h"

TF_Code nd_read_policy(const attr_set *attrs, bool *out_ignores, TF_Status *status) {
  attr_value policy;
  STATUS_RETURN_IF_ERROR(
      attr_set_get(attrs, "bad_indices_policy", ATTR_STRING, false, &policy, status));
  const char *name = attr_bytes(policy);
  size_t length = attr_length(policy);
  *out_ignores = text_spells(name, length, "IGNORE");
  if (*out_ignores || length == 0 || text_spells(name, length, "DEFAULT") ||
      text_spells(name, length, "ERROR"))
    return TF_OK;
  return status_invalid(status,
                        "bad_indices_policy is %s, but must be DEFAULT, ERROR, IGNORE or empty",
                        QUOTED_BYTES(name, length));
}

void *nd_create(TF_OpKernelConstruction *construction) {
  const scatter_op *op = construction->plan->code.data;
  nd_attrs *attrs = kernel_new_state(construction, sizeof *attrs);
  if (!attrs) return NULL;
  if (op) attrs->op = *op;
  nd_read_policy(&construction->attrs, &attrs->ignores_bad_indices, &construction->status);
  return attrs;
}

TF_Code nd_slices_rule(shape whole, shape indices, shape_buffer *out, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(rule_rank_at_least(whole, 1, "the tensor that is indexed", status));
  STATUS_RETURN_IF_ERROR(rule_rank_at_least(indices, 1, "indices", status));
  int64_t depth = rule_dim(indices, -1);
  out->rank = SHAPE_UNKNOWN;
  if (whole.rank == SHAPE_UNKNOWN || depth == SHAPE_UNKNOWN) return TF_OK;
  if (depth > whole.rank)
    return status_invalid(status, "indices has shape %s, but %s has only %d dimensions to index",
                          SHAPE_STRING(indices), SHAPE_STRING(whole), whole.rank);
  STATUS_RETURN_IF_ERROR(shape_buffer_set_rank(out, indices.rank - 1 + whole.rank - depth, status));
  int64_t *next = out->dims;
  for (int i = 0; i < indices.rank - 1; i++) *next++ = indices.dims[i];
  for (int64_t i = depth; i < whole.rank; i++) *next++ = whole.dims[i];
  return TF_OK;
}

/* A bad index gives -1. Returns whether there was none. */
static ALWAYS_INLINE bool flatten(const void *indices, TF_DataType dtype, int64_t count,
                                  const int64_t *dims, int depth, int64_t *rows) {
  bool all_fit = true;
  for (int64_t i = 0; i < count; i++) {
    uint64_t row = 0;
    bool fits = true;
    for (int j = 0; j < depth; j++) {
      uint64_t coordinate = (uint64_t)integer_at(dtype, indices, i * depth + j);
      fits &= coordinate < (uint64_t)dims[j];
      row = row * (uint64_t)dims[j] + coordinate;
    }
    rows[i] = fits ? (int64_t)row : -1;
    all_fit &= fits;
  }
  return all_fit;
}

static ALWAYS_INLINE bool flatten_type(const TF_Tensor *indices, TF_DataType dtype, shape leading,
                                       const TF_Tensor *rows) {
  const void *data = tensor_data(indices);
  return leading.rank == 2
             ? flatten(data, dtype, rows->count, leading.dims, 2, tensor_data(rows))
             : flatten(data, dtype, rows->count, leading.dims, leading.rank, tensor_data(rows));
}

static COLD TF_Code refuse_coordinate(rule_ints indices, shape leading, TF_Status *status) {
  int64_t at = 0;
  while ((uint64_t)rule_int_at(&indices, at) < (uint64_t)leading.dims[at % leading.rank]) at++;
  return status_invalid(status, "coordinate %d of index %lld is %lld, but must be in [0, %lld)",
                        (int)(at % leading.rank), (long long)(at / leading.rank),
                        (long long)rule_int_at(&indices, at),
                        (long long)leading.dims[at % leading.rank]);
}

TF_Code nd_find_rows(const TF_Tensor *indices, int64_t count, shape leading, bool ignores,
                     TF_Tensor *out, TF_Status *status) {
  if (leading.rank == 1 && !ignores) {
    STATUS_RETURN_IF_ERROR(
        check_indices(indices_of(indices), 0, leading.dims[0], "indices", status));
    return tensor_init_shared(out, indices, status);
  }
  STATUS_RETURN_IF_ERROR(init_host_vector(out, TF_INT64, count, status));
  bool all_fit = indices->dtype == TF_INT32   ? flatten_type(indices, TF_INT32, leading, out)
                 : indices->dtype == TF_INT64 ? flatten_type(indices, TF_INT64, leading, out)
                                              : flatten_type(indices, TF_INT16, leading, out);
  if (all_fit || ignores) return TF_OK;
  tensor_clear(out);
  return refuse_coordinate(indices_of(indices), leading, status);
}

static void gather_rows(TF_OpKernelContext *context, const TF_Tensor *params, const TF_Tensor *rows,
                        int64_t run) {
  gather_view view = {1, 1, params->count / run, rows->count, run};
  TF_Tensor placed = {0};
  if (device_transfer(context->plan->outputs[0].memory, &placed, rows, &context->status) == TF_OK)
    kernel_engines(context)->gather(context, context->outputs[0], params, &placed, &view);
  tensor_clear(&placed);
}

/* A bad index takes the first row, which is then cleared. */
static void gather_or_clear_rows(TF_OpKernelContext *context, const TF_Tensor *params,
                                 const TF_Tensor *rows, int64_t run) {
  const TF_Tensor *output = context->outputs[0];
  const int64_t *wanted = tensor_data(rows);
  TF_Tensor taken = {0};
  if (init_host_vector(&taken, TF_INT64, rows->count, &context->status) != TF_OK) return;
  for (int64_t i = 0; i < rows->count; i++) index_set(&taken, i, wanted[i] < 0 ? 0 : wanted[i]);
  gather_rows(context, params, &taken, run);
  tensor_clear(&taken);
  strided_map map;
  strided_map_init(&map);
  strided_map_add(&map, run, 1, 0);
  for (int64_t i = 0; i < rows->count && context->status.code == TF_OK; i++) {
    map.to_offset = i * run;
    if (wanted[i] < 0)
      kernel_engines(context)->spread(context, output->dtype, tensor_data(output), NULL, &map);
  }
}

void nd_gather_to_output(TF_OpKernelContext *context, const TF_Tensor *params,
                         const TF_Tensor *indices, bool ignores) {
  TF_Status *status = &context->status;
  shape whole = tensor_shape(params), index_shape = tensor_shape(indices);
  shape_buffer result;
  int64_t count;
  if (nd_slices_rule(whole, index_shape, &result, status) != TF_OK ||
      shape_count((shape){index_shape.rank - 1, index_shape.dims}, &count, status) != TF_OK)
    return;
  if (count > 0 && params->count == 0) {
    status_format(status, TF_INVALID_ARGUMENT, "params has shape %s, so there is nothing to gather",
                  SHAPE_STRING(whole));
    return;
  }
  TF_Tensor *output = kernel_allocate_output(context, 0, shape_of(&result)), rows = {0};
  shape leading = {(int)rule_dim(index_shape, -1), whole.dims};
  if (output && count > 0 && nd_find_rows(indices, count, leading, ignores, &rows, status) == TF_OK)
    (ignores ? gather_or_clear_rows : gather_rows)(context, params, &rows, output->count / count);
  tensor_clear(&rows);
}

static bool has_no_elements(shape partial) {
  for (int i = 0; i < partial.rank; i++)
    if (partial.dims[i] == 0) return true;
  return false;
}

TF_Code nd_scatter_rule(shape target, shape indices, shape updates, TF_Status *status) {
  int64_t column[] = {indices.rank == 1 ? indices.dims[0] : 0, 1};
  shape_buffer slices;
  STATUS_RETURN_IF_ERROR(rule_rank_at_least(updates, 1, "updates", status));
  STATUS_RETURN_IF_ERROR(
      nd_slices_rule(target, indices.rank == 1 ? (shape){2, column} : indices, &slices, status));
  if (slices.rank == SHAPE_UNKNOWN && indices.rank > 1) {
    int outer = indices.rank - 1;
    STATUS_RETURN_IF_ERROR(rule_rank_at_least(updates, outer, "updates", status));
    shape_buffer_set(&slices, updates);
    for (int i = 0; i < outer; i++) slices.dims[i] = indices.dims[i];
  }
  STATUS_RETURN_IF_ERROR(
      rule_merge_shape(&slices, updates, "the indexed slices and updates", status));
  int64_t target_count, index_count, update_count;
  STATUS_RETURN_IF_ERROR(rule_count(target, &target_count, status));
  STATUS_RETURN_IF_ERROR(rule_count(indices, &index_count, status));
  STATUS_RETURN_IF_ERROR(rule_count(updates, &update_count, status));
  if ((index_count > 0 || update_count > 0) && has_no_elements(target))
    return status_invalid(status, "there are updates, but the tensor to update has shape %s",
                          SHAPE_STRING(target));
  if (indices.rank > 1 && rule_dim(indices, -1) == 0 && target_count > 0)
    return status_invalid(status, "indices has shape %s, but each needs at least one coordinate",
                          SHAPE_STRING(indices));
  return TF_OK;
}

/* Adding strings joins them. They are put together in one buffer, so that each is copied twice
 * however many share its place. The target's strings are empty. */
static TF_Code join_strings(const scatter *job, TF_Status *status) {
  int64_t count = job->target->count, run = count / job->rows;
  const TF_TString *updates = tensor_data(job->updates);
  size_t *ends = mem_zeroed((size_t)count + 1, sizeof *ends);
  char *joined = NULL;
  for (int pass = 0; ends && pass < 2; pass++) {
    for (int64_t i = 0; i < job->updates->count; i++) {
      int64_t row = rule_int_at(&job->indices, i / run), place = row * run + i % run;
      if (row < 0) continue;
      size_t size = TF_StringGetSize(&updates[i]);
      if (joined) memcpy(joined + ends[place], TF_StringGetDataPointer(&updates[i]), size);
      ends[joined ? place : place + 1] += size;
    }
    if (joined) break;
    for (int64_t i = 0; i < count; i++) ends[i + 1] += ends[i];
    if (!(joined = mem_alloc(ends[count]))) break;
  }
  bool succeeded = joined != NULL;
  for (int64_t i = 0; succeeded && i < count; i++) {
    size_t start = i > 0 ? ends[i - 1] : 0;
    succeeded =
        tstring_assign((TF_TString *)tensor_data(job->target) + i, joined + start, ends[i] - start);
  }
  mem_free(ends);
  mem_free(joined);
  return succeeded ? TF_OK : status_no_memory(status);
}

bool nd_scatter(TF_OpKernelContext *context, const nd_attrs *attrs, const TF_Tensor *target,
                const TF_Tensor *indices, const TF_Tensor *updates) {
  TF_Status *status = &context->status;
  shape whole = tensor_shape(target);
  if (nd_scatter_rule(whole, tensor_shape(indices), tensor_shape(updates), status) != TF_OK)
    return false;
  if (indices->count == 0) return true;
  shape leading = {indices->rank == 1 ? 1 : (int)rule_dim(tensor_shape(indices), -1), whole.dims};
  TF_Tensor rows = {0};
  if (nd_find_rows(indices, indices->count / leading.rank, leading, attrs->ignores_bad_indices,
                   &rows, status) != TF_OK)
    return false;
  scatter job = {attrs->op,         target,  rule_span(leading, 0, leading.rank),
                 indices_of(&rows), updates, false};
  bool succeeded = target->dtype == TF_STRING && job.op == SCATTER_ADD
                       ? join_strings(&job, status) == TF_OK
                       : kernel_scatter(context, &job);
  tensor_clear(&rows);
  return succeeded;
}
