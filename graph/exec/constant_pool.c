#include "graph/exec/constant_pool.h"

#include "core/lock.h"
#include "core/table.h"

/* Smaller constants are not worth sharing. */
enum { SMALLEST_SHARED = 4096 };
/* Bytes are found by a hash of their two ends, which is quick for large weights. Of those that
 * agree there, only the first few are shared. */
enum { HASHED_BYTES = 256, MOST_COLLISIONS = 8 };

typedef struct pooled {
  struct pool_key {
    const device *memory; /* this and `source` are an upload's, and NULL for shared bytes */
    const storage *source;
    uint64_t number;
  } key;
  storage *kept; /* a reference to the source, or to the shared bytes */
  TF_Tensor *upload;
  UT_hash_handle hh;
} pooled;

static pooled *find(const constant_pool *self, struct pool_key key) {
  pooled *found;
  HASH_FIND(hh, self->table, &key, sizeof key, found);
  return found;
}

/* Takes over `upload`, if there is one. NULL if memory ran out. */
static pooled *add(constant_pool *self, struct pool_key key, storage *kept, TF_Tensor *upload) {
  pooled *entry = mem_alloc(sizeof *entry);
  if (entry) {
    *entry = (pooled){.key = key, .kept = kept, .upload = upload};
    HASH_ADD(hh, self->table, key, sizeof key, entry);
  }
  if (entry && TABLE_WAS_ADDED(entry)) {
    refcount_retain(&kept->refs);
    return entry;
  }
  mem_free(entry);
  TF_DeleteTensor(upload);
  return NULL;
}

void constant_pool_destroy(constant_pool *self) {
  pooled *entry = self->table;
  HASH_CLEAR(hh, self->table);
  for (pooled *next; entry; entry = next) {
    next = entry->hh.next;
    TF_DeleteTensor(entry->upload);
    storage_release(entry->kept);
    mem_free(entry);
  }
  pthread_mutex_destroy(&self->lock);
}

static bool is_worth_sharing(const TF_Tensor *tensor) {
  return !dtype_is_boxed(tensor->dtype) && tensor_bytes(tensor) >= SMALLEST_SHARED;
}

/* Packed weights fill their storage. */
static size_t size_of(const TF_Tensor *tensor) {
  return tensor->storage->is_packed ? tensor->storage->size : tensor_bytes(tensor);
}

static uint64_t hash_ends(const TF_Tensor *tensor) {
  const char *bytes = tensor_data(tensor);
  size_t size = size_of(tensor);
  return hash_mix(hash_bytes(bytes, HASHED_BYTES) + size,
                  hash_bytes(bytes + size - HASHED_BYTES, HASHED_BYTES));
}

static TF_Code share_locked(constant_pool *self, TF_Tensor *tensor, TF_Status *status) {
  size_t size = size_of(tensor);
  uint64_t hash = hash_ends(tensor);
  for (uint64_t tried = 0; tried < MOST_COLLISIONS; tried++) {
    struct pool_key key = {.number = hash + tried};
    pooled *found = find(self, key);
    if (!found) return add(self, key, tensor->storage, NULL) ? TF_OK : status_no_memory(status);
    storage *kept = found->kept;
    if (kept == tensor->storage) break;
    if (kept->is_packed != tensor->storage->is_packed || kept->size < size ||
        memcmp(kept->data, tensor_data(tensor), size) != 0)
      continue;
    tensor_trade_storage(tensor, kept);
    break;
  }
  return TF_OK;
}

TF_Code constant_pool_share(constant_pool *self, TF_Tensor *tensor, TF_Status *status) {
  if (!is_worth_sharing(tensor)) return TF_OK;
  mutex_lock(&self->lock);
  TF_Code code = share_locked(self, tensor, status);
  mutex_unlock(&self->lock);
  return code;
}

/* The entry whose copy is the tensor's bytes, or NULL. */
static pooled *find_own_locked(const constant_pool *self, const TF_Tensor *tensor) {
  if (!is_worth_sharing(tensor)) return NULL;
  uint64_t hash = hash_ends(tensor);
  for (uint64_t tried = 0; tried < MOST_COLLISIONS; tried++) {
    pooled *found = find(self, (struct pool_key){.number = hash + tried});
    if (found && found->kept == tensor->storage) return found;
  }
  return NULL;
}

bool constant_pool_holds(constant_pool *self, const TF_Tensor *tensor) {
  mutex_lock(&self->lock);
  bool holds = find_own_locked(self, tensor);
  mutex_unlock(&self->lock);
  return holds;
}

void constant_pool_forget(constant_pool *self, const TF_Tensor *tensor) {
  mutex_lock(&self->lock);
  pooled *found = find_own_locked(self, tensor);
  if (found) {
    HASH_DEL(self->table, found);
    storage_release(found->kept);
    mem_free(found);
  }
  mutex_unlock(&self->lock);
}

static TF_Code upload_locked(constant_pool *self, device *memory, TF_Tensor *out,
                             const TF_Tensor *tensor, TF_Status *status) {
  tensor_layout layout = tensor_layout_of(tensor);
  struct pool_key key = {memory, tensor->storage, layout.bytes};
  pooled *found = find(self, key);
  if (!found) {
    TF_Tensor *copy = tensor_new(status);
    if (!copy) return TF_RESOURCE_EXHAUSTED;
    TF_Code code = device_transfer(memory, copy, tensor, status);
    if (!(copy = tensor_finish(copy, code))) return code;
    if (!(found = add(self, key, tensor->storage, copy))) return status_no_memory(status);
  }
  return tensor_init_view(out, &layout, found->upload, status);
}

TF_Code constant_pool_upload(constant_pool *self, device *memory, TF_Tensor *out,
                             const TF_Tensor *tensor, TF_Status *status) {
  if (!memory || !is_worth_sharing(tensor)) return device_transfer(memory, out, tensor, status);
  mutex_lock(&self->lock);
  TF_Code code = upload_locked(self, memory, out, tensor, status);
  mutex_unlock(&self->lock);
  return code;
}
