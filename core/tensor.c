#include "core/tensor.h"

#include "core/string_ledger.h"
#include "core/tensor_watch.h"
#include "core/tstring.h"

TF_Code tensor_init_high_rank(TF_Tensor *tensor, shape dims, storage *bytes, TF_Status *status) {
  size_t size = (size_t)dims.rank * sizeof *dims.dims;
  tensor->heap_dims = mem_alloc(size);
  if (!tensor->heap_dims) {
    tensor->storage = NULL;
    storage_release(bytes);
    return status_no_memory(status);
  }
  memcpy(tensor->heap_dims, dims.dims, size);
  tensor->storage = bytes;
  return TF_OK;
}

void *tensor_init_object(TF_Tensor *tensor, TF_DataType dtype, const object_type *type,
                         const void *label, size_t label_size, TF_Status *status) {
  if (tensor_init_host(tensor, &(tensor_layout){dtype, {0}, 1, sizeof(TF_TString)}, status) !=
      TF_OK)
    return NULL;
  void *fields = object_new(type, label, label_size, tensor_data(tensor));
  if (fields) return fields;
  tensor_clear(tensor);
  status_no_memory(status);
  return NULL;
}

TF_Code tensor_copy_elements(void *to, const void *from, TF_DataType dtype, size_t count,
                             TF_Status *status) {
  if (!dtype_is_boxed(dtype)) {
    if (count) memcpy(to, from, count * dtype_size(dtype));
    return TF_OK;
  }
  const TF_TString *strings = from;
  for (size_t i = 0; i < count; i++)
    if (!tstring_copy((TF_TString *)to + i, &strings[i])) return status_no_memory(status);
  return TF_OK;
}

TF_Tensor *tensor_new_copy(const TF_Tensor *source, TF_Status *status) {
  TF_Tensor *copy = tensor_new(status);
  if (!copy) return NULL;
  tensor_layout layout = tensor_layout_of(source);
  TF_Code code = tensor_init_host(copy, &layout, status);
  if (code == TF_OK)
    code = tensor_copy_elements(tensor_data(copy), tensor_data(source), source->dtype,
                                (size_t)source->count, status);
  return tensor_finish(copy, code);
}

/* Takes over `bytes`, which may be NULL. */
static TF_Tensor *new_on_storage(TF_DataType dtype, shape dims, storage *bytes) {
  if (!bytes) return NULL;
  tensor_layout layout;
  bool fits = tensor_layout_init(&layout, dtype, dims, NULL) == TF_OK &&
              layout.bytes <= bytes->size && (bytes->data || layout.bytes == 0);
  TF_Tensor *tensor = fits ? tensor_new(NULL) : NULL;
  if (tensor) return tensor_finish(tensor, tensor_init(tensor, &layout, bytes, NULL));
  storage_release(bytes);
  return NULL;
}

TF_Tensor *TF_NewTensor(TF_DataType dtype, const int64_t *dims, int num_dims, void *data,
                        size_t len, void (*deallocator)(void *data, size_t len, void *arg),
                        void *deallocator_arg) {
  storage *bytes;
  if ((uintptr_t)data % MEM_ALIGNMENT == 0 || dtype_is_boxed(dtype)) {
    bytes = storage_wrap(data, len, deallocator, deallocator_arg);
    if (bytes) bytes->borrowed = true;
  } else {
    bytes = storage_new(len);
    if (bytes) memcpy(bytes->data, data, len);
    if (deallocator) deallocator(data, len, deallocator_arg);
  }
  return new_on_storage(dtype, (shape){num_dims, dims}, bytes);
}

THREAD_LOCAL storage *(*tensor_watch)(TF_DataType dtype, size_t size);

TF_Tensor *TF_AllocateTensor(TF_DataType dtype, const int64_t *dims, int num_dims, size_t len) {
  storage *bytes = dtype_is_boxed(dtype) ? string_ledger_new_storage(len)
                   : tensor_watch        ? tensor_watch(dtype, len)
                                         : storage_new(len);
  return new_on_storage(dtype, (shape){num_dims, dims}, bytes);
}

NOINLINE void tensor_delete_slowly(TF_Tensor *tensor, size_t block_size) {
  tensor_clear(tensor);
  pool_give(tensor, block_size);
}

void TF_DeleteTensor(TF_Tensor *tensor) {
  if (tensor) tensor_delete_in(tensor, sizeof *tensor);
}

TF_Tensor *TF_TensorMaybeMove(TF_Tensor *tensor) {
  return tensor && storage_is_exclusive(tensor->storage) ? tensor : NULL;
}

TF_DataType TF_TensorType(const TF_Tensor *tensor) { return tensor ? tensor->dtype : DTYPE_NONE; }

int TF_NumDims(const TF_Tensor *tensor) { return tensor ? tensor->rank : 0; }

int64_t TF_Dim(const TF_Tensor *tensor, int dim_index) {
  return tensor && dim_index >= 0 && dim_index < tensor->rank ? tensor_dims(tensor)[dim_index] : -1;
}

int64_t TF_TensorElementCount(const TF_Tensor *tensor) { return tensor ? tensor->count : 0; }

size_t TF_TensorByteSize(const TF_Tensor *tensor) { return tensor ? tensor->storage->size : 0; }

void *TF_TensorData(const TF_Tensor *tensor) { return tensor ? tensor_data(tensor) : NULL; }

bool TF_TensorIsAligned(const TF_Tensor *tensor) {
  return tensor && (tensor->storage->device || dtype_is_boxed(tensor->dtype) ||
                    tensor->count == 0 || (uintptr_t)tensor_data(tensor) % MEM_ALIGNMENT == 0);
}

size_t TF_TensorDefaultAlignment(void) { return MEM_ALIGNMENT; }

/* `to` may be `from`, and stays as it was on failure. */
static TF_Code replace_with_view(TF_Tensor *to, const tensor_layout *layout, const TF_Tensor *from,
                                 TF_Status *status) {
  TF_Tensor view = {0};
  STATUS_RETURN_IF_ERROR(tensor_init_view(&view, layout, from, status));
  tensor_clear(to);
  *to = view;
  return TF_OK;
}

void TF_SetShape(TF_Tensor *tensor, const int64_t *dims, int num_dims) {
  tensor_layout layout;
  if (tensor &&
      tensor_layout_init(&layout, tensor->dtype, (shape){num_dims, dims}, NULL) == TF_OK &&
      layout.bytes <= tensor->storage->size)
    replace_with_view(tensor, &layout, tensor, NULL);
}

static TF_Code bitcast(const TF_Tensor *from, TF_DataType type, TF_Tensor *to, shape dims,
                       TF_Status *status) {
  tensor_layout layout;
  STATUS_RETURN_IF_ERROR(tensor_layout_init(&layout, type, dims, status));
  if (dtype_is_boxed(type) || dtype_is_boxed(from->dtype))
    return status_invalid(status, "cannot bitcast %s to %s: both must have a fixed size",
                          dtype_name(from->dtype), dtype_name(type));
  if (layout.bytes != tensor_bytes(from))
    return status_invalid(status, "cannot bitcast a tensor of %zu bytes to %s%s, which has %zu",
                          tensor_bytes(from), dtype_name(type), SHAPE_STRING(dims), layout.bytes);
  return replace_with_view(to, &layout, from, status);
}

void TF_TensorBitcastFrom(const TF_Tensor *from, TF_DataType type, TF_Tensor *to,
                          const int64_t *new_dims, int num_new_dims, TF_Status *status) {
  if (status_require(from && to, "a tensor", status))
    bitcast(from, type, to, (shape){num_new_dims, new_dims}, status);
}
