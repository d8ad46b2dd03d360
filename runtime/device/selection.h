/* Which of the process's devices a ConfigProto gives a context, under which numbers, and with how
 * much memory.
 *
 * A GPU or a plug-in's device gets its number from the first context that takes it, and has it from
 * then on: with a visible_device_list of "1", the machine's second GPU becomes GPU:0. So a name
 * means one device in all contexts, and in the handles that pass between them. */
#ifndef OPYARD_RUNTIME_DEVICE_SELECTION_H
#define OPYARD_RUNTIME_DEVICE_SELECTION_H

#include "proto/framework.pb-c.h"
#include "runtime/device/device.h"

typedef struct device_selection {
  device **items; /* CPUs first, starting with CPU:0 */
  size_t count, capacity;
} device_selection;

/* Appends CPUs 0 to `count` - 1. */
TF_Code device_select_cpus(device_selection *self, int count, TF_Status *status);
TF_Code device_select_one(device_selection *self, device *added, TF_Status *status);

/* Fills a zeroed selection. The caller frees its `items`, whatever the outcome.
 * Errors, each of which names a field: TF_INVALID_ARGUMENT; TF_UNIMPLEMENTED for virtual devices
 * and unified memory; TF_ALREADY_EXISTS if a device has another number already. */
TF_Code device_select(device_selection *self, const Pb__Config *config, TF_Status *status);

/* An entry of device_filters: a whole or partial name, or a short one such as "GPU:0". */
TF_Code device_filter_parse(intern_refs *holder, const char *filter, const device_name **out,
                            TF_Status *status);

#endif
