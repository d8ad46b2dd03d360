/* The strict check: the steps of TFE_Execute up to the kernel, on devices that need not exist. */
#include "attrs/signature.h"
#include "registry/explain.h"
#include "runtime/device/family.h"
#include "runtime/eager/inputs.h"
#include "runtime/placement/options.h"
#include "runtime/placement/verdict.h"

typedef struct check {
  check_progress progress;
  opyard_registry *registry;
  const opyard_placement_options *options;
  device **named; /* the machine, unless the options count the devices */
  device **sources;
  int given_count;   /* of inputs; negative if nothing says */
  intern_refs names; /* holds the request, and the devices that are assumed */
  arena memory;
} check;

/* Any other type is probably misspelled. It is refused here, or a DEFAULT kernel would match it. */
static bool is_known_type(opyard_registry *registry, interned type) {
  bool known = strcmp(type, "CPU") == 0 || strcmp(type, "GPU") == 0;
  if (known || type == registry->any_device_type) return known;
  if (registry->is_default && device_family_of(type)) return true;
  registry_lock_shared(registry);
  for (const op_entry *entry = registry->entries; entry && !known; entry = entry->hh.next)
    for (size_t k = 0; k < entry->kernel_count && !known; k++)
      known = entry->kernels[k]->device_type == type;
  registry_unlock(registry);
  return known;
}

static device *find_device(const check *self, const device_name *name) {
  const placer_options *machine = &self->progress.machine;
  for (int i = 0; i < machine->device_count; i++)
    if (device_name_fits(name, &machine->devices[i]->name)) return machine->devices[i];
  return NULL;
}

/* Unless the options count the devices, naming one is what makes it present. */
static TF_Code assume_present(check *self, const device_name *name, TF_Status *status) {
  if (!self->named || !name->type || name->id >= DEVICE_MAX_CPUS || find_device(self, name) ||
      !is_known_type(self->registry, name->type))
    return TF_OK;
  device *added = placer_declare_device(&self->names, name->type,
                                        name->id == DEVICE_ANY ? 0 : name->id, status);
  if (!added) return TF_RESOURCE_EXHAUSTED;
  if (!find_device(self, &added->name)) self->named[self->progress.machine.device_count++] = added;
  return TF_OK;
}

static TF_Code locate_input(check *self, const char *spelling, int index, TF_Status *status) {
  text full = {0};
  text_format(&full, "%s%s", spelling[0] == '/' ? "" : "/device:", spelling);
  const device_name *name = NULL;
  TF_Code code =
      full.failed ? TF_RESOURCE_EXHAUSTED : device_name_parse(&self->names, full.data, &name, NULL);
  text_destroy(&full);
  if (code == TF_OK) code = assume_present(self, name, NULL);
  if (code == TF_RESOURCE_EXHAUSTED) return status_no_memory(status);
  if (code == TF_OK && name->type && (self->sources[index] = find_device(self, name))) return TF_OK;
  status_format(status, TF_INVALID_ARGUMENT, "input %d is on %s, but there is no such device. ",
                index, QUOTED(spelling));
  device_describe_all(status_text(status), self->progress.machine.devices,
                      self->progress.machine.device_count);
  return TF_INVALID_ARGUMENT;
}

static int count_data_inputs(const builder_node *node) {
  int count = 0;
  for (size_t i = 0; node && i < node->input_count; i++) count += node->inputs[i][0] != '^';
  return count ? count : -1;
}

/* A failure here means that the caller's arguments are wrong, so it gives an error and no verdict.
 */
static TF_Code read_question(check *self, const char *device_name, const char *const *input_devices,
                             int input_count, TF_Status *status) {
  const builder_node *node = self->progress.builder->node;
  if (!input_devices) input_count = 0;
  if (input_count < 0 || input_count > SIGNATURE_MAX_TENSORS)
    return status_invalid(status, "an op cannot have %d inputs", input_count);
  STATUS_RETURN_IF_ERROR(placer_check_policy(self->options->policy, status));
  STATUS_RETURN_IF_ERROR(builder_check_error(self->progress.builder, status));
  STATUS_RETURN_IF_ERROR(device_name_parse(&self->names,
                                           device_name || !node ? device_name : node->device,
                                           &self->progress.request, status));
  self->given_count = input_devices ? input_count : count_data_inputs(node);
  self->progress.machine = (placer_options){self->options->devices, self->options->device_count,
                                            .soft = self->options->soft};

  /* One block: the sources, and then room for CPU:0, the requested device and each source. */
  device **block = arena_zeroed(&self->memory, 2 * (size_t)input_count + 2, sizeof(void *));
  if (!block) return status_no_memory(status);
  if (input_devices) self->progress.sources = self->sources = block;
  if (!self->options->counted) {
    self->progress.machine.devices = self->named = block + input_count;
    self->progress.machine.device_count = 1;
    self->progress.machine.is_open = self->progress.request->type != NULL;
    if (!(self->named[0] = device_cpu(0, status))) return TF_RESOURCE_EXHAUSTED;
  }
  STATUS_RETURN_IF_ERROR(assume_present(self, self->progress.request, status));
  for (int i = 0; i < input_count; i++)
    if (input_devices[i]) STATUS_RETURN_IF_ERROR(locate_input(self, input_devices[i], i, status));
  return TF_OK;
}

/* The last resource pins the op. Its handle itself is in the first CPU's memory. */
static void follow_resources(check *self, const op_def *def, const attr_set *attrs) {
  if (!self->sources || signature_validate(def, attrs, NULL) != TF_OK) return;
  int index = 0, length;
  for (const op_arg *arg = def->inputs; arg < def->inputs + def->input_count; arg++) {
    if (signature_count(def, attrs, arg, 1, &length, NULL) != TF_OK) return;
    for (int i = 0; i < length && index < self->given_count; i++, index++) {
      if (!self->sources[index] || signature_dtype(def, attrs, arg, i) != TF_RESOURCE) continue;
      self->progress.request = &self->sources[index]->pin;
      self->sources[index] = self->progress.machine.devices[0];
    }
  }
}

static TF_Code predict(check *self, const op_entry *entry, TF_Status *status) {
  check_progress *progress = &self->progress;
  const op_def *def = op_entry_def(entry);
  const attr_set *attrs = &progress->builder->attrs;
  follow_resources(self, def, attrs);
  STATUS_RETURN_IF_ERROR(
      placer_choose(entry, attrs, progress->request, &progress->machine, &progress->where, status));
  STATUS_RETURN_IF_ERROR(plan_arguments(def, attrs, progress->where, &progress->args,
                                        &progress->input_count, &progress->output_count, status));
  if (self->given_count < 0) return TF_OK;
  if (inputs_check_count(def, progress->input_count, self->given_count, status) != TF_OK) {
    progress->sources = NULL;
    return TF_INVALID_ARGUMENT;
  }
  for (int i = 0; self->sources && i < progress->input_count; i++) {
    const device *source = self->sources[i];
    if (!source || source == progress->args[i].home ||
        inputs_check_copy(def, &progress->args[i], i, source, self->options->policy, status) ==
            TF_OK)
      continue;
    progress->forbidden_copy = i + 1;
    return TF_INVALID_ARGUMENT;
  }
  return TF_OK;
}

TF_Code opyard_attr_builder_check(TF_AttrBuilder *builder, const char *device_name,
                                  const opyard_placement_options *options,
                                  const char *const *input_devices, int num_inputs,
                                  opyard_verdict **out_verdict, TF_Status *status) {
  static const opyard_placement_options defaults = {.policy = TFE_DEVICE_PLACEMENT_SILENT};
  if (out_verdict) *out_verdict = NULL;
  if (!status_require(builder, "the builder", status)) return TF_INVALID_ARGUMENT;
  check self = {.progress.builder = builder,
                .registry = builder->registry,
                .options = options ? options : &defaults};
  TF_Code code;
  int pin = registry_pin(self.registry);
  STATUS_TRY(read_question(&self, device_name, input_devices, num_inputs, status));
  const op_entry *entry = builder_entry(builder);
  self.progress.is_defined = entry && op_entry_def(entry);
  if (self.progress.is_defined) {
    code = predict(&self, entry, status);
  } else {
    code = registry_refuse_op(builder->registry, builder_op_name(builder), status);
  }
  self.progress.code = code;
  if (out_verdict && code != TF_RESOURCE_EXHAUSTED && !(*out_verdict = verdict_new(&self.progress)))
    code = status_no_memory(status);
done:
  registry_unpin(self.registry, pin);
  mem_free(self.progress.args);
  intern_refs_destroy(&self.names);
  arena_destroy(&self.memory);
  return code;
}
