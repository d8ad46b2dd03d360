/* The one placer: which device runs an op, with which kernel. It needs no context. */
#ifndef OPYARD_RUNTIME_PLACEMENT_PLACER_H
#define OPYARD_RUNTIME_PLACEMENT_PLACER_H

#include "registry/explain.h"
#include "runtime/device/device.h"

/* Stands in for match_kernel, to learn what kernels that nobody has written yet would change. */
typedef struct placer_matcher {
  const kernel_def *(*match)(const struct placer_matcher *self, const match_query *query,
                             interned device_type);
} placer_matcher;

typedef struct placer_options {
  device *const *devices;
  int device_count;
  bool soft;    /* may choose another type and index than were requested, but never another task */
  bool is_open; /* for a check: any other device would be there too, if it were asked for */
  /* Only the devices' priorities count. A fallback ranks as a device of priority 1 would. */
  bool is_ordered;
  const placer_matcher *matcher; /* usually NULL */
} placer_options;

static inline TF_Code placer_check_policy(TFE_ContextDevicePlacementPolicy policy,
                                          TF_Status *status) {
  if ((unsigned)policy <= TFE_DEVICE_PLACEMENT_SILENT_FOR_INT32) return TF_OK;
  return status_invalid(status, "%d is not a device placement policy", (int)policy);
}

typedef struct placement {
  device *device;
  const kernel_def *kernel;
} placement;

/* A local device that need not exist, to place ops on without running them. It lasts as long as
 * `holder`, and has memory of its own unless it is a CPU. NULL, with TF_INVALID_ARGUMENT, for an
 * illegal name. */
device *placer_declare_device(intern_refs *holder, const char *type, int id, TF_Status *status);

/* Validates the attributes of a defined op. Then, among the devices that fit the request and have a
 * kernel, takes the first with the highest kernel priority and, after that, device priority.
 * placer.c says how decompositions and fallbacks rank.
 * Errors: TF_NOT_FOUND if no device has a kernel; TF_INVALID_ARGUMENT if no requested one has; and
 * those of signature_validate and match_kernel. */
TF_Code placer_choose(const op_entry *entry, const attr_set *attrs, const device_name *request,
                      const placer_options *options, placement *out, TF_Status *status);

/* For work that needs no kernel: the first device of highest priority that fits, or NULL. */
device *placer_best_device(const device_name *request, device *const *devices, int count);

/* If no device has the requested type, the one that may have been meant; else NULL. */
const char *placer_close_device_type(opyard_registry *registry, const device_name *request,
                                     const placer_options *options);

/* explanation_of_miss for the type of one of the devices. It suggests no device that is absent. */
void placer_explain_miss(explanation *out, const match_query *query, interned type,
                         const placer_options *options);

#endif
