/* Tensors as values. One lives inside a handle, on the stack or, for users, in a block of its own.
 *
 * A tensor is either unset (`storage` is NULL, and nothing else has meaning) or set. The init
 * functions take an unset one, and leave it unset on failure. Plain assignment moves a tensor. */
#ifndef OPYARD_CORE_TENSOR_H
#define OPYARD_CORE_TENSOR_H

#include <string.h>

#include "core/dtype.h"
#include "core/object.h"
#include "core/shape.h"
#include "core/status.h"
#include "core/storage.h"
#include "tensorflow/c/tf_tensor.h"

enum { TENSOR_INLINE_RANK = 6 };

struct TF_Tensor {
  storage *storage;
  int64_t count;
  TF_DataType dtype;
  int rank;
  union {
    int64_t inline_dims[TENSOR_INLINE_RANK];
    int64_t *heap_dims;
  };
};

static inline const int64_t *tensor_dims(const TF_Tensor *tensor) {
  return LIKELY(tensor->rank <= TENSOR_INLINE_RANK) ? tensor->inline_dims : tensor->heap_dims;
}

static inline shape tensor_shape(const TF_Tensor *tensor) {
  return (shape){tensor->rank, tensor_dims(tensor)};
}

static inline void *tensor_data(const TF_Tensor *tensor) { return tensor->storage->data; }

/* The bytes that the elements take; the storage may have more. */
static inline size_t tensor_bytes(const TF_Tensor *tensor) {
  return (size_t)tensor->count * dtype_size(tensor->dtype);
}

/* A dtype and shape that have been checked, with the size that they imply. */
typedef struct tensor_layout {
  TF_DataType dtype;
  shape shape;
  int64_t count;
  size_t bytes;
} tensor_layout;

static inline TF_Code tensor_layout_init(tensor_layout *layout, TF_DataType dtype, shape dims,
                                         TF_Status *status) {
  if (UNLIKELY(!dtype_is_valid(dtype)))
    return status_invalid(status, "a tensor cannot have dtype number %d", (int)dtype);
  STATUS_RETURN_IF_ERROR(shape_count(dims, &layout->count, status));
  ptrdiff_t bytes;
  if (UNLIKELY(__builtin_mul_overflow(layout->count, (ptrdiff_t)dtype_size(dtype), &bytes)))
    return status_set(status, TF_RESOURCE_EXHAUSTED, "a tensor of %lld elements is too large",
                      (long long)layout->count);
  layout->dtype = dtype;
  layout->shape = dims;
  layout->bytes = (size_t)bytes;
  return TF_OK;
}

static inline tensor_layout tensor_layout_of(const TF_Tensor *tensor) {
  return (tensor_layout){tensor->dtype, tensor_shape(tensor), tensor->count, tensor_bytes(tensor)};
}

/* Makes a set tensor refer to other bytes. */
static inline void tensor_trade_storage(TF_Tensor *tensor, storage *other) {
  refcount_retain(&other->refs);
  storage_release(tensor->storage);
  tensor->storage = other;
}

/* Gives a tensor whose storage is packed its elements back. A failure changes nothing. */
static inline TF_Code tensor_unpack(TF_Tensor *tensor, TF_Status *status) {
  storage *bytes = ((const packed_header *)tensor_data(tensor))->unpack(tensor->storage);
  if (!bytes) return status_no_memory(status);
  storage_release(tensor->storage);
  tensor->storage = bytes;
  return TF_OK;
}

TF_Code tensor_init_high_rank(TF_Tensor *tensor, shape dims, storage *bytes, TF_Status *status);

/* Takes over the caller's reference to `bytes`, on failure too. */
static inline TF_Code tensor_init(TF_Tensor *tensor, const tensor_layout *layout, storage *bytes,
                                  TF_Status *status) {
  tensor->count = layout->count;
  tensor->dtype = layout->dtype;
  tensor->rank = layout->shape.rank;
  if (UNLIKELY(layout->shape.rank > TENSOR_INLINE_RANK))
    return tensor_init_high_rank(tensor, layout->shape, bytes, status);
  /* The constant bound keeps this a few moves instead of a call to memcpy. */
  for (int i = 0; i < TENSOR_INLINE_RANK; i++) {
    if (i >= layout->shape.rank) break;
    tensor->inline_dims[i] = layout->shape.dims[i];
  }
  tensor->storage = bytes;
  return TF_OK;
}

/* New host memory. Numbers start undefined, and boxed elements empty. */
static inline TF_Code tensor_init_host(TF_Tensor *tensor, const tensor_layout *layout,
                                       TF_Status *status) {
  storage *bytes = storage_new(layout->bytes);
  if (UNLIKELY(!bytes))
    return status_set(status, TF_RESOURCE_EXHAUSTED, "out of host memory for a tensor of %zu bytes",
                      layout->bytes);
  if (UNLIKELY(dtype_is_boxed(layout->dtype))) {
    memset(bytes->data, 0, layout->bytes);
    bytes->owns_strings = true;
  }
  return tensor_init(tensor, layout, bytes, status);
}

/* A scalar resource or variant that holds a new object. Returns the object's zeroed fields, or NULL
 * if memory ran out. */
void *tensor_init_object(TF_Tensor *tensor, TF_DataType dtype, const object_type *type,
                         const void *label, size_t label_size, TF_Status *status);

/* The bytes of `source` under another layout, which must not need more of them. */
static inline TF_Code tensor_init_view(TF_Tensor *tensor, const tensor_layout *layout,
                                       const TF_Tensor *source, TF_Status *status) {
  refcount_retain(&source->storage->refs);
  return tensor_init(tensor, layout, source->storage, status);
}

/* All that tensor_init_shared does up to TENSOR_INLINE_RANK. */
static inline void tensor_init_shared_inline(TF_Tensor *tensor, const TF_Tensor *source) {
  refcount_retain(&source->storage->refs);
  *tensor = *source;
}

static inline TF_Code tensor_init_shared(TF_Tensor *tensor, const TF_Tensor *source,
                                         TF_Status *status) {
  tensor_init_shared_inline(tensor, source);
  if (LIKELY(source->rank <= TENSOR_INLINE_RANK)) return TF_OK;
  return tensor_init_high_rank(tensor, tensor_shape(source), source->storage, status);
}

/* Makes any tensor unset. */
static inline void tensor_clear(TF_Tensor *tensor) {
  if (!tensor->storage) return;
  if (UNLIKELY(tensor->rank > TENSOR_INLINE_RANK)) mem_free(tensor->heap_dims);
  storage_release(tensor->storage);
  tensor->storage = NULL;
}

void tensor_delete_slowly(TF_Tensor *tensor, size_t block_size);

/* Clears a tensor, and gives back the block of the pool that it is the start of. The usual cases
 * make no call, and so need no frame. */
static ALWAYS_INLINE void tensor_delete_in(TF_Tensor *tensor, size_t block_size) {
  storage *bytes = tensor->storage;
  if (UNLIKELY(!bytes || tensor->rank > TENSOR_INLINE_RANK || !storage_release_quickly(bytes)))
    tensor_delete_slowly(tensor, block_size);
  else
    pool_give(tensor, block_size);
}

/* An unset tensor for a user, who deletes it with TF_DeleteTensor. */
static inline TF_Tensor *tensor_new(TF_Status *status) {
  TF_Tensor *tensor = pool_take(sizeof *tensor);
  if (UNLIKELY(!tensor)) {
    status_no_memory(status);
    return NULL;
  }
  tensor->storage = NULL;
  return tensor;
}

/* Ends what tensor_new began: the tensor if `code` is OK, else NULL after deleting it. */
static inline TF_Tensor *tensor_finish(TF_Tensor *tensor, TF_Code code) {
  if (LIKELY(code == TF_OK)) return tensor;
  TF_DeleteTensor(tensor);
  return NULL;
}

/* A user's own reference to `source`. */
static inline TF_Tensor *tensor_new_shared(const TF_Tensor *source, TF_Status *status) {
  TF_Tensor *tensor = tensor_new(status);
  return tensor ? tensor_finish(tensor, tensor_init_shared(tensor, source, status)) : NULL;
}

/* A tensor for a user, with bytes of its own, from one in host memory. */
TF_Tensor *tensor_new_copy(const TF_Tensor *source, TF_Status *status);

/* Copies `count` elements in host memory. Boxed ones in `to` must be initialized. An object is not
 * copied, but gets another reference. */
TF_Code tensor_copy_elements(void *to, const void *from, TF_DataType dtype, size_t count,
                             TF_Status *status);

#endif
