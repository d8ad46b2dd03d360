/* The ops that give a table's handle, and make the table if it does not exist.
 *
 * Those with a shared_name, or that use their node's name as one, all reach the same table. Without
 * a name the table is the kernel's own, and an anonymous op makes a new one in every run. */
#include "ops/string/strings.h"
#include "ops/table/dense.h"
#include "ops/table/dtypes.h"

/* What a row tells of its op. */
typedef struct table_op {
  table_kind kind;
  int least_value_rank, most_value_rank; /* both 0 if it has no value_shape */
} table_op;

static const table_op static_op = {TABLE_STATIC, 0, 0}, mutable_op = {TABLE_MUTABLE, 0, 0},
                      vectors_op = {TABLE_MUTABLE, 1, 1}, dense_op = {TABLE_DENSE, 0, 1};

/* So that an entry's size in bytes cannot overflow. */
enum { MOST_VALUE_COUNT = INT32_MAX };

typedef struct table_maker {
  lookup_table empty;   /* as a new table starts, but for its lock and what inputs give */
  variable_spec holder; /* of the variable that holds the table; owns its attributes */
  TF_Tensor handle;     /* unset in an anonymous op */
} table_maker;

static TF_Code read_value_shape(const attr_set *attrs, const table_op *op, lookup_table *out,
                                TF_Status *status) {
  attr_value value;
  STATUS_RETURN_IF_ERROR(attr_set_get(attrs, "value_shape", ATTR_SHAPE, false, &value, status));
  shape dims = attr_as_shape(value);
  int64_t count = dims.rank == 1 ? dims.dims[0] : 1;
  if (dims.rank < op->least_value_rank || dims.rank > op->most_value_rank || count < 0 ||
      count > MOST_VALUE_COUNT)
    return status_invalid(status, "value_shape is %s, but must be that of %sa vector of up to %d",
                          SHAPE_STRING(dims), op->least_value_rank ? "" : "a scalar, or of ",
                          MOST_VALUE_COUNT);
  out->value_rank = dims.rank;
  out->map.value.count = count;
  return TF_OK;
}

static TF_Code read_buckets(const attr_set *attrs, lookup_table *out, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(rule_attr_int(attrs, "initial_num_buckets", &out->bucket_count, status));
  STATUS_RETURN_IF_ERROR(rule_attr_float(attrs, "max_load_factor", &out->max_load_factor, status));
  if (out->bucket_count < DENSE_LEAST_BUCKETS || (out->bucket_count & (out->bucket_count - 1)))
    return status_invalid(status,
                          "initial_num_buckets is %lld, but must be a power of 2 from %d up",
                          (long long)out->bucket_count, DENSE_LEAST_BUCKETS);
  if (out->max_load_factor > 0 && out->max_load_factor < 1) return TF_OK;
  return status_invalid(status, "max_load_factor is %g, but must lie between 0 and 1",
                        out->max_load_factor);
}

static bool is_container_name(TF_StringView name) {
  for (size_t i = 0; i < name.len; i++) {
    char byte = name.data[i];
    bool is_inner = byte == '_' || byte == '-' || byte == '/';
    if (is_inner ? i == 0 : !text_is_word_byte(byte) && byte != '.') return false;
  }
  return true;
}

static TF_Code check_names(const attr_set *attrs, TF_Status *status) {
  TF_StringView container, name;
  STATUS_RETURN_IF_ERROR(rule_attr_string(attrs, "container", &container, status));
  STATUS_RETURN_IF_ERROR(rule_attr_string(attrs, "shared_name", &name, status));
  if (!is_container_name(container))
    return status_invalid(status, "container is %s, but must match [A-Za-z0-9.][A-Za-z0-9_./-]*",
                          QUOTED_STRING(container));
  if (name.data[0] != '_') return TF_OK;
  return status_invalid(status, "shared_name is %s, but must not start with an underscore",
                        QUOTED_STRING(name));
}

static bool is_anonymous(const op_def *def) { return strncmp(def->name, "Anonymous", 9) == 0; }

static TF_Code read_attrs(const op_def *def, const attr_set *attrs, const table_op *op,
                          lookup_table *out, TF_Status *status) {
  out->kind = op->kind;
  out->is_initialized = op->kind != TABLE_STATIC;
  out->map.value.count = 1;
  if (op->most_value_rank > 0) STATUS_RETURN_IF_ERROR(read_value_shape(attrs, op, out, status));
  if (op->kind == TABLE_DENSE) STATUS_RETURN_IF_ERROR(read_buckets(attrs, out, status));
  return is_anonymous(def) ? TF_OK : check_names(attrs, status);
}

static TF_Code check_reserved_keys(const rule_inputs *inputs, TF_Status *status) {
  shape_buffer key;
  STATUS_RETURN_IF_ERROR(rule_merge_inputs(inputs, "empty_key and deleted_key", &key, status));
  return rule_rank_between(shape_of(&key), 0, 1, "empty_key", status);
}

#define INFER_FUNCTION(name, op)                                           \
  static void name(TF_ShapeInferenceContext *context, TF_Status *status) { \
    infer_table(context, &(op), status);                                   \
  }

static void infer_table(TF_ShapeInferenceContext *context, const table_op *op, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  if (read_attrs(context->def, &context->attrs, op, &(lookup_table){0}, status) == TF_OK &&
      (op->kind != TABLE_DENSE || check_reserved_keys(&inputs, status) == TF_OK))
    rule_infer_scalar(context, status);
}

INFER_FUNCTION(infer_static, static_op)
INFER_FUNCTION(infer_mutable, mutable_op)
INFER_FUNCTION(infer_vectors, vectors_op)
INFER_FUNCTION(infer_dense, dense_op)

/* A table and a variable may have the same name, so the holder's container has a suffix that no
 * valid container has. */
static TF_Code name_holder(const TF_OpKernelConstruction *construction, variable_spec *out,
                           TF_Status *status) {
  TF_StringView name = kernel_string_view(VARIABLE_UNNAMED);
  text container = {0};
  if (!is_anonymous(construction->plan->def)) {
    attr_value shared_name = kernel_attr(construction, "shared_name");
    if (attr_length(shared_name) > 0)
      name = string_of_attr(shared_name);
    else if (kernel_attr(construction, "use_node_name_sharing").bits)
      name = kernel_string_view(plan_name(construction->plan));
    string_append(&container, string_of_attr(kernel_attr(construction, "container")));
  }
  if (container.length == 0) text_add(&container, construction->plan->device->name.job);
  text_add(&container, " (tables)");
  out->dtype = TF_RESOURCE;
  TF_Code code = container.failed ? status_no_memory(status)
                                  : attr_make_bytes(&out->container, ATTR_STRING, container.data,
                                                    container.length, status);
  text_destroy(&container);
  if (code == TF_OK) code = attr_make_bytes(&out->name, ATTR_STRING, name.data, name.len, status);
  return code == TF_OK ? attr_make_shape(&out->shape, (shape){0}, status) : code;
}

static void destroy_maker(void *state) {
  table_maker *self = state;
  if (!self) return;
  attr_release(self->holder.container);
  attr_release(self->holder.name);
  attr_release(self->holder.shape);
  tensor_clear(&self->handle);
  mem_free(self);
}

static void *create_maker(TF_OpKernelConstruction *construction) {
  const plan *user = construction->plan;
  TF_Status *status = &construction->status;
  table_maker *self = kernel_new_state(construction, sizeof *self);
  if (!self ||
      read_attrs(user->def, &construction->attrs, user->code.data, &self->empty, status) != TF_OK ||
      name_holder(construction, &self->holder, status) != TF_OK ||
      (!is_anonymous(user->def) &&
       variable_make_handle(user, &self->holder, &self->handle, status) != TF_OK)) {
    destroy_maker(self);
    return NULL;
  }
  hash_map *map = &self->empty.map;
  map->key = hash_part_of(attr_as_type(kernel_attr(construction, "key_dtype")), 1);
  map->value =
      hash_part_of(attr_as_type(kernel_attr(construction, "value_dtype")), map->value.count);
  return self;
}

static TF_Code reserve_keys(lookup_table *table, TF_OpKernelContext *context) {
  TF_Status *status = &context->status;
  rule_inputs inputs = kernel_rule_inputs(context);
  STATUS_RETURN_IF_ERROR(check_reserved_keys(&inputs, status));
  const TF_Tensor *empty_key = context->inputs[DENSE_EMPTY_KEY];
  table->key_rank = empty_key->rank;
  table->reserved.key = table->map.key = hash_part_of(empty_key->dtype, empty_key->count);
  table->reserved.value = hash_part_of(TF_INT8, 0);
  for (int i = 0; empty_key->count > 0 && i <= DENSE_DELETED_KEY; i++)
    STATUS_RETURN_IF_ERROR(
        hash_map_put(&table->reserved, tensor_data(context->inputs[i]), "", status));
  if (table->reserved.count == 2) return TF_OK;
  return status_invalid(status, "empty_key and deleted_key are equal, but must differ");
}

/* The caller holds the variable's lock. */
static void make_table(const table_maker *self, variable *holder, TF_OpKernelContext *context) {
  TF_Tensor value = {0};
  lookup_table *table =
      tensor_init_object(&value, TF_RESOURCE, &lookup_table_type, NULL, 0, &context->status);
  if (!table) return;
  *table = self->empty;
  /* Or else a steady flow of lookups would keep an insertion waiting for good. */
  table->lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
  if (table->kind != TABLE_DENSE || reserve_keys(table, context) == TF_OK)
    variable_replace(holder, &value);
  else
    tensor_clear(&value);
}

static void compute_handle(void *state, TF_OpKernelContext *context) {
  const table_maker *self = state;
  TF_Tensor *handle = context->outputs[0];
  TF_Status *status = &context->status;
  if ((self->handle.storage
           ? tensor_init_shared(handle, &self->handle, status)
           : variable_make_handle(context->plan, &self->holder, handle, status)) != TF_OK)
    return;
  variable *holder = variable_behind(handle);
  mutex_lock(&holder->lock);
  const lookup_table *existing = table_held_by(holder);
  if (existing)
    table_check_dtypes(existing, self->empty.map.key.dtype, self->empty.map.value.dtype, status);
  else
    make_table(self, holder, context);
  mutex_unlock(&holder->lock);
}

#define MUTABLE_VALUE_DTYPES (TABLE_VALUE_DTYPES | DTYPE_BIT(TF_VARIANT))

#define TABLE_OP(name, infer, op, value_dtypes)                                               \
  OP_WITH_TRAITS(                                                                             \
      name, OP_CHANGES_NO_STATE, infer,                                                       \
      KERNEL(.devices = ON_CPU,                                                               \
             .constraints = {{"key_dtype", TABLE_KEY_DTYPES}, {"value_dtype", value_dtypes}}, \
             .code = {.create = create_maker,                                                 \
                      .compute = compute_handle,                                              \
                      .destroy = destroy_maker,                                               \
                      .data = &(op),                                                          \
                      .ignores_float_mode = true}))

static const builtin_op ops[] = {
    TABLE_OP("HashTableV2", infer_static, static_op, TABLE_VALUE_DTYPES),
    TABLE_OP("AnonymousHashTable", infer_static, static_op, TABLE_VALUE_DTYPES),
    TABLE_OP("MutableHashTableV2", infer_mutable, mutable_op, MUTABLE_VALUE_DTYPES),
    TABLE_OP("AnonymousMutableHashTable", infer_mutable, mutable_op, MUTABLE_VALUE_DTYPES),
    TABLE_OP("MutableHashTableOfTensorsV2", infer_vectors, vectors_op, TABLE_VALUE_DTYPES),
    TABLE_OP("AnonymousMutableHashTableOfTensors", infer_vectors, vectors_op, TABLE_VALUE_DTYPES),
    TABLE_OP("MutableDenseHashTableV2", infer_dense, dense_op, MUTABLE_VALUE_DTYPES),
    TABLE_OP("AnonymousMutableDenseHashTable", infer_dense, dense_op, MUTABLE_VALUE_DTYPES),
};

OP_TABLE(table_create_ops, ops);
