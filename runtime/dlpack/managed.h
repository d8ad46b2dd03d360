/* DLPack's versioned tensor, for builds whose header is older than 1.0. */
#ifndef OPYARD_RUNTIME_DLPACK_MANAGED_H
#define OPYARD_RUNTIME_DLPACK_MANAGED_H

#include <dlpack/dlpack.h>

#ifndef DLPACK_FLAG_BITMASK_READ_ONLY
#define DLPACK_FLAG_BITMASK_READ_ONLY 1U

struct DLManagedTensorVersioned {
  struct {
    uint32_t major, minor;
  } version;
  void *manager_ctx;
  void (*deleter)(struct DLManagedTensorVersioned *self);
  uint64_t flags;
  DLTensor dl_tensor;
};
#endif

typedef struct DLManagedTensorVersioned dl_versioned;

/* 1.1 added the 8-bit floats. */
enum { DL_MAJOR_VERSION = 1, DL_MINOR_VERSION = 1 };

#endif
