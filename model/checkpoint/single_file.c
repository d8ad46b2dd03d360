#include "model/checkpoint/single_file.h"

#include <stdlib.h>
#include <unistd.h>

#include "model/atomic_file.h"
#include "model/checkpoint/checkpoint.h"
#include "proto/tensor.h"
#include "proto/values.h"

TF_Code single_file_require_type(TF_DataType dtype, TF_Status *status) {
  if (dtype < TF_RESOURCE || dtype == TF_UINT32 || dtype == TF_UINT64) return TF_OK;
  return status_set(status, TF_UNIMPLEMENTED,
                    "Save and Restore take strings and ordinary numbers, and no %s",
                    dtype_name(dtype));
}

/* The key of a slice's row, in `memory`. */
static proto_reader key_of(proto_reader name, const Pb__TensorSlice *slice, arena *memory) {
  text key = {0};
  checkpoint_slice_key(&key, name, slice);
  memory->failed |= key.failed;
  const char *copy = key.failed ? NULL : arena_string(memory, key.data, key.length);
  proto_reader result = copy ? wire_of(copy, key.length) : wire_of("", 0);
  text_destroy(&key);
  return result;
}

/* The members of a TensorProto that hold a type's values: their number, and their array. */
static size_t *count_member(Pb__Tensor *message, TF_DataType dtype) {
  return (void *)((char *)message + proto_tensor_values_field(dtype)->quantifier_offset);
}

static void *array_member(Pb__Tensor *message, TF_DataType dtype) {
  return (char *)message + proto_tensor_values_field(dtype)->offset;
}

static size_t values_per_element(TF_DataType dtype) {
  return dtype == TF_COMPLEX64 || dtype == TF_COMPLEX128 ? 2 : 1;
}

/* Writing */

typedef struct saved_tensor {
  proto_reader key;
  const TF_Tensor *tensor;
  Pb__SavedSlices__Listing listing;
  Pb__TensorSlice slice, *slices;
} saved_tensor;

static int compare_keys(const void *a, const void *b) {
  return sorted_table_compare(((const saved_tensor *)a)->key, ((const saved_tensor *)b)->key);
}

/* A type of one or two bytes travels as int32. */
static int32_t widened(const TF_Tensor *tensor, int64_t i) {
  const void *elements = tensor_data(tensor);
  switch (tensor->dtype) {
    case TF_INT8:
    case TF_QINT8: return ((const int8_t *)elements)[i];
    case TF_INT16:
    case TF_QINT16: return ((const int16_t *)elements)[i];
    default:
      return dtype_size(tensor->dtype) == 1 ? ((const uint8_t *)elements)[i]
                                            : ((const uint16_t *)elements)[i];
  }
}

/* Readers of this format take no raw bytes. */
static TF_Code set_values(const TF_Tensor *tensor, Pb__Tensor *out, arena *memory,
                          TF_Status *status) {
  if (tensor->dtype == TF_STRING) return proto_from_tensor(tensor, out, memory, status);
  void *values = tensor_data(tensor);
  if (dtype_size(tensor->dtype) < sizeof(int32_t)) {
    int32_t *wide = values = arena_zeroed(memory, (size_t)tensor->count + 1, sizeof *wide);
    if (!wide) return status_no_memory(status);
    for (int64_t i = 0; i < tensor->count; i++) wide[i] = widened(tensor, i);
  }
  memcpy(array_member(out, tensor->dtype), &values, sizeof values);
  *count_member(out, tensor->dtype) = (size_t)tensor->count * values_per_element(tensor->dtype);
  return TF_OK;
}

/* Destroys `memory`, in which the message was assembled. */
static TF_Code add_row(sorted_table_writer *table, proto_reader key, const Pb__SavedSlices *message,
                       arena *memory, TF_Status *status) {
  TF_Buffer bytes = {0};
  STATUS_RETURN_IF_ERROR(proto_finish_into(message, memory, &bytes, status));
  sorted_table_add(table, key, wire_of(bytes.data, bytes.length));
  bytes.data_deallocator((void *)bytes.data, bytes.length);
  return TF_OK;
}

static TF_Code add_listings(sorted_table_writer *table, saved_tensor *items, size_t count,
                            TF_Status *status) {
  arena memory = {0};
  Pb__VersionDef version = PB__VERSION_DEF__INIT;
  Pb__SavedSlices__Meta meta = PB__SAVED_SLICES__META__INIT;
  Pb__SavedSlices row = PB__SAVED_SLICES__INIT;
  version.producer = CHECKPOINT_VERSION;
  meta.versions = &version;
  meta.tensor = arena_zeroed(&memory, count, sizeof(void *));
  for (; meta.tensor && meta.n_tensor < count; meta.n_tensor++) {
    saved_tensor *item = &items[meta.n_tensor];
    item->slices = &item->slice;
    item->listing.slice = &item->slices;
    item->listing.n_slice = 1;
    item->listing.type = (Pb__DataType)item->tensor->dtype;
    item->listing.shape = proto_from_shape(tensor_shape(item->tensor), &memory);
    meta.tensor[meta.n_tensor] = &item->listing;
  }
  row.meta = &meta;
  return add_row(table, wire_of("", 0), &row, &memory, status);
}

static TF_Code add_values(sorted_table_writer *table, saved_tensor *item, TF_Status *status) {
  arena memory = {0};
  Pb__Tensor values = PB__TENSOR__INIT;
  Pb__SavedSlices__Data data = PB__SAVED_SLICES__DATA__INIT;
  Pb__SavedSlices row = PB__SAVED_SLICES__INIT;
  data.name = item->listing.name;
  data.slice = &item->slice;
  data.data = &values;
  row.data = &data;
  TF_Code code = set_values(item->tensor, &values, &memory, status);
  if (code == TF_OK) return add_row(table, item->key, &row, &memory, status);
  arena_destroy(&memory);
  return code;
}

static TF_Code make_table(const TF_Tensor *names, TF_Tensor *const *tensors, arena *memory,
                          sorted_table_writer *table, TF_Status *status) {
  size_t count = (size_t)names->count;
  saved_tensor *items = arena_zeroed(memory, count, sizeof *items);
  if (!items) return status_no_memory(status);
  Pb__TensorSlice__Extent whole = PB__TENSOR_SLICE__EXTENT__INIT, *extents[SHAPE_MAX_RANK];
  for (int i = 0; i < SHAPE_MAX_RANK; i++) extents[i] = &whole;
  for (size_t i = 0; i < count; i++) {
    const TF_TString *string = (const TF_TString *)tensor_data(names) + i;
    proto_reader name = wire_of(TF_StringGetDataPointer(string), TF_StringGetSize(string));
    items[i] = (saved_tensor){.tensor = tensors[i],
                              .listing = PB__SAVED_SLICES__LISTING__INIT,
                              .slice = PB__TENSOR_SLICE__INIT};
    items[i].listing.name = (ProtobufCBinaryData){wire_length(name), (uint8_t *)name.at};
    items[i].slice.extent = extents;
    items[i].slice.n_extent = (size_t)tensors[i]->rank;
    items[i].key = key_of(name, &items[i].slice, memory);
  }
  if (memory->failed) return status_no_memory(status);
  qsort(items, count, sizeof *items, compare_keys);
  /* Keys start with the name, so equal names are now neighbours. */
  for (size_t i = 1; i < count; i++) {
    ProtobufCBinaryData name = items[i].listing.name, other = items[i - 1].listing.name;
    if (wire_equal(wire_of(name.data, name.len), wire_of(other.data, other.len)))
      return status_invalid(status, "two tensors have the name %s",
                            QUOTED_BYTES((const char *)name.data, name.len));
  }
  STATUS_RETURN_IF_ERROR(add_listings(table, items, count, status));
  for (size_t i = 0; i < count; i++) STATUS_RETURN_IF_ERROR(add_values(table, &items[i], status));
  return sorted_table_finish(table) ? TF_OK : status_no_memory(status);
}

TF_Code single_file_write(const char *path, const TF_Tensor *names, TF_Tensor *const *tensors,
                          TF_Status *status) {
  arena memory = {0};
  sorted_table_writer table = {0};
  TF_Code code = make_table(names, tensors, &memory, &table, status);
  if (code == TF_OK) code = atomic_file_replace(path, table.file.data, table.file.length, status);
  sorted_table_writer_destroy(&table);
  arena_destroy(&memory);
  return code;
}

/* Reading */

static TF_Code read_part(const void *file, size_t offset, void *out, size_t size,
                         TF_Status *status) {
  return checkpoint_read_shard(file, offset, out, size, status);
}

static TF_Code read_row(const checkpoint_shard *file, proto_reader key, arena *memory,
                        Pb__SavedSlices **out, TF_Status *status) {
  sorted_table table = {0};
  TF_Code code =
      sorted_table_read_around(&table, (sorted_file){read_part, file, file->size}, key, status);
  const sorted_row *row = sorted_table_find(&table, key);
  if (code == TF_OK)
    code = row ? proto_decode(&pb__saved_slices__descriptor, row->value.at, wire_length(row->value),
                              memory, out, status)
               : status_set(status, TF_DATA_LOSS, "it is corrupt, or the op Save did not write it");
  sorted_table_destroy(&table);
  return code;
}

static const Pb__SavedSlices__Listing *find_listing(const Pb__SavedSlices__Meta *meta,
                                                    proto_reader name) {
  for (size_t i = 0; i < meta->n_tensor; i++) {
    ProtobufCBinaryData listed = meta->tensor[i]->name;
    if (wire_equal(name, listed.len ? wire_of(listed.data, listed.len) : wire_of("", 0)))
      return meta->tensor[i];
  }
  return NULL;
}

static TF_Code read_values(const checkpoint_shard *file, proto_reader name,
                           const Pb__SavedSlices__Listing *listing, arena *memory, TF_Tensor *out,
                           TF_Status *status) {
  int64_t dims[SHAPE_MAX_RANK];
  shape whole;
  tensor_layout layout;
  TF_DataType dtype = (TF_DataType)listing->type;
  STATUS_RETURN_IF_ERROR(proto_to_shape(listing->shape, dims, &whole, status));
  STATUS_RETURN_IF_ERROR(tensor_layout_init(&layout, dtype, whole, status));
  bool is_whole = listing->n_slice == 1 && listing->slice[0]->n_extent == (size_t)whole.rank;
  for (int i = 0; is_whole && i < whole.rank; i++) {
    const Pb__TensorSlice__Extent *extent = listing->slice[0]->extent[i];
    is_whole = extent->start == 0 && (!extent->has_length_case || extent->length == dims[i]);
  }
  if (!is_whole)
    return status_set(status, TF_UNIMPLEMENTED, "it is stored in slices; save it with SaveV2");
  proto_reader key = key_of(name, listing->slice[0], memory);
  if (memory->failed) return status_no_memory(status);
  Pb__SavedSlices *row;
  STATUS_RETURN_IF_ERROR(read_row(file, key, memory, &row, status));
  Pb__Tensor *values = row->data ? row->data->data : NULL;
  if (!values || *count_member(values, dtype) != (size_t)layout.count * values_per_element(dtype))
    return status_invalid(status, "its values do not fill the shape %s", SHAPE_STRING(whole));
  values->dtype = listing->type;
  values->tensor_shape = listing->shape;
  return proto_to_tensor(values, out, status);
}

static TF_Code read_tensor(const checkpoint_shard *file, proto_reader name, TF_DataType dtype,
                           arena *memory, TF_Tensor *out, TF_Status *status) {
  Pb__SavedSlices *first;
  TF_Code code = read_row(file, wire_of("", 0), memory, &first, status);
  if (code != TF_OK) return checkpoint_as_data_loss(code, status);
  if (!first->meta) return status_set(status, TF_DATA_LOSS, "the op Save did not write that file");
  STATUS_RETURN_IF_ERROR(checkpoint_check_version(first->meta->versions, status));
  const Pb__SavedSlices__Listing *listing = find_listing(first->meta, name);
  if (!listing) return status_set(status, TF_NOT_FOUND, "no tensor there has that name");
  if ((TF_DataType)listing->type != dtype)
    return status_invalid(status, "it is %s there, but the model expects %s",
                          dtype_name((TF_DataType)listing->type), dtype_name(dtype));
  return checkpoint_as_data_loss(read_values(file, name, listing, memory, out, status), status);
}

TF_Code single_file_read(const char *path, proto_reader name, TF_DataType dtype, TF_Tensor *out,
                         TF_Status *status) {
  checkpoint_shard file = {0};
  STATUS_RETURN_IF_ERROR(checkpoint_open_file(path, &file.descriptor, &file.size, status));
  arena memory = {0};
  text_add(&file.path, path);
  TF_Code code = file.path.failed ? status_no_memory(status)
                                  : read_tensor(&file, name, dtype, &memory, out, status);
  if (code != TF_OK && !file.path.failed) checkpoint_blame(&file.path, name, code, status);
  close(file.descriptor);
  text_destroy(&file.path);
  arena_destroy(&memory);
  return code;
}
