#include "ops/workspace.h"

void *workspace_take(workspace *self, int64_t count, size_t size) {
  ptrdiff_t bytes;
  storage *block = NULL;
  if (self->count < WORKSPACE_MAX_BLOCKS && !__builtin_mul_overflow(count, size, &bytes))
    block = storage_new((size_t)bytes);
  if (!block) {
    status_format(status_if_ok(&self->context->status), TF_RESOURCE_EXHAUSTED,
                  "out of host memory for %lld temporary items of %zu bytes", (long long)count,
                  size);
    return NULL;
  }
  self->blocks[self->count++] = block;
  return block->data;
}

void *workspace_zeroed(workspace *self, int64_t count, size_t size) {
  void *items = workspace_take(self, count, size);
  return items ? memset(items, 0, (size_t)count * size) : NULL;
}

void workspace_release(workspace *self) {
  while (self->count > 0) storage_release(self->blocks[--self->count]);
}
