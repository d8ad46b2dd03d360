#include "runtime/placement/options.h"

static TF_Code replace_devices(opyard_placement_options *options, const char *type, int count,
                               TF_Status *status) {
  device **devices = mem_zeroed((size_t)options->device_count + (size_t)count, sizeof(void *));
  if (!devices) return status_no_memory(status);
  bool go_first = strcmp(type, "CPU") == 0;
  int kept = 0;
  for (int i = 0; i < options->device_count; i++)
    if (strcmp(options->devices[i]->name.type, type) != 0)
      devices[(go_first ? count : 0) + kept++] = options->devices[i];

  TF_Status error = {0};
  intern_refs names = {0};
  for (int i = 0; i < kept; i++)
    device_name_hold(&names, &devices[(go_first ? count : 0) + i]->name, &error);
  for (int id = 0; id < count && error.code == TF_OK; id++)
    devices[(go_first ? 0 : kept) + id] = placer_declare_device(&names, type, id, &error);
  if (error.code == TF_OK) {
    mem_free(options->devices);
    intern_refs_destroy(&options->names);
    options->devices = devices;
    options->names = names;
    options->device_count = kept + count;
  } else {
    mem_free(devices);
    intern_refs_destroy(&names);
  }
  return status_finish(&error, status);
}

opyard_placement_options *opyard_placement_options_new(TF_Status *status) {
  status_clear(status);
  opyard_placement_options *options = mem_alloc(sizeof *options);
  if (!options) {
    status_no_memory(status);
    return NULL;
  }
  *options = (opyard_placement_options){.policy = TFE_DEVICE_PLACEMENT_SILENT};
  if (replace_devices(options, "CPU", 1, status) == TF_OK) return options;
  mem_free(options);
  return NULL;
}

void opyard_placement_options_delete(opyard_placement_options *options) {
  if (!options) return;
  intern_refs_destroy(&options->names);
  mem_free(options->devices);
  mem_free(options);
}

TF_Code opyard_placement_options_set_device_count(opyard_placement_options *options,
                                                  const char *device_type, int count,
                                                  TF_Status *status) {
  if (!status_require(options && device_type, "the options object or the type", status))
    return TF_INVALID_ARGUMENT;
  int least = strcmp(device_type, "CPU") == 0;
  if (count < least || count > DEVICE_MAX_CPUS)
    return status_invalid(status, "a machine has from %d to %d devices of type %s, not %d", least,
                          DEVICE_MAX_CPUS, QUOTED(device_type), count);
  STATUS_RETURN_IF_ERROR(replace_devices(options, device_type, count, status));
  options->counted = true;
  return TF_OK;
}

void opyard_placement_options_set_soft(opyard_placement_options *options, bool soft) {
  if (options) options->soft = soft;
}

void opyard_placement_options_set_policy(opyard_placement_options *options,
                                         TFE_ContextDevicePlacementPolicy policy) {
  if (options) options->policy = policy;
}
