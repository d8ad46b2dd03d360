/* The TensorFlow C API that opyard implements, and opyard's own additions.
 *
 * These are included apart: <opyard/graph.h>, <opyard/plan.h>, <opyard/partition.h> and
 * <opyard/delegate.h> for compilers, and <opyard/kernel.h>, <opyard/decomposition.h>,
 * <opyard/device_type.h>, <opyard/support.h> and <opyard/test.h> for the authors of kernels and
 * devices. All go by these conventions.
 *
 * Names: opyard_OBJECT_ACTION takes that object first. What _new, _load or _from_ gives is the
 *   caller's, to _delete or, where it is shared, to _release; both accept NULL.
 * Errors: a function that can fail takes a status last, which may be NULL. It returns the code or,
 *   if it makes or finds one object, that object and NULL on failure. A setter without a status
 *   keeps its error for the object's next call that has one.
 * Ownership: arguments are borrowed for the call, unless the function says otherwise.
 * Callbacks: a handler's first argument is the `arg` that was given with it.
 * Later versions may add functions, flags and values of enums, and members at the end of a struct.
 *   So each struct starts with `struct_size`, which is its sizeof where it was filled in. */
#ifndef OPYARD_OPYARD_H
#define OPYARD_OPYARD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "opyard/attr_builder.h"
#include "opyard/device.h"
#include "opyard/host.h"
#include "opyard/model.h"
#include "opyard/placement.h"
#include "opyard/query.h"
#include "opyard/registry.h"
#include "tensorflow/c/c_api.h"
#include "tensorflow/c/c_api_experimental.h"
#include "tensorflow/c/eager/c_api.h"
#include "tensorflow/c/eager/c_api_experimental.h"
#include "tensorflow/c/eager/dlpack.h"
#include "tensorflow/c/kernels.h"
#include "tensorflow/c/kernels_experimental.h"
#include "tensorflow/c/ops.h"

#ifdef __cplusplus
extern "C" {
#endif

/* "MAJOR.MINOR.PATCH" of the library that is running. */
TF_CAPI_EXPORT const char *opyard_version(void);

#ifdef __cplusplus
}
#endif

#endif
