#include "model/machine.h"

#include "runtime/placement/placer.h"

enum { REMEMBERED_REQUESTS = 256 };

typedef struct machine {
  device local[MACHINE_MAX_TYPES + 1]; /* number 0 of the CPU, and of each other type */
  int type_count;
  device *devices[MACHINE_MAX_DEVICES];
  int count;
  arena *memory;
  intern_refs *names;
  text spelling;
} machine;

/* A device like `model`, in the task that `request` names. */
static TF_Code add_device(machine *self, const device *model, const device_name *request, int id,
                          TF_Status *status) {
  text_clear(&self->spelling);
  text_format(&self->spelling, "/job:%s/replica:%d/task:%d/device:%s:%d",
              request->job ? request->job : model->name.job,
              request->replica == DEVICE_ANY ? 0 : request->replica,
              request->task == DEVICE_ANY ? 0 : request->task, model->name.type, id);
  if (self->spelling.failed) return status_no_memory(status);
  const device_name *name;
  STATUS_RETURN_IF_ERROR(device_name_parse(self->names, self->spelling.data, &name, status));
  int place = self->count;
  for (int i = 0; i < self->count; i++) {
    if (self->devices[i]->name.canonical == name->canonical) return TF_OK;
    if (self->devices[i]->name.type == name->type) place = i + 1;
  }
  if (self->count == MACHINE_MAX_DEVICES)
    return status_set(status, TF_RESOURCE_EXHAUSTED,
                      "the model asks for more devices than the limit of %d", MACHINE_MAX_DEVICES);
  device *added = arena_alloc(self->memory, sizeof *added);
  if (!added) return status_no_memory(status);
  *added = (device){.name = *name, .priority = model->priority, .driver = model->driver};
  memmove(&self->devices[place + 1], &self->devices[place],
          (size_t)(self->count++ - place) * sizeof(void *));
  self->devices[place] = added;
  return TF_OK;
}

static TF_Code add_request(machine *self, const device_name *request, TF_Status *status) {
  for (const device *model = self->local; model < self->local + self->type_count; model++) {
    STATUS_RETURN_IF_ERROR(add_device(self, model, request, 0, status));
    if (request->type == model->name.type && request->id > 0)
      STATUS_RETURN_IF_ERROR(add_device(self, model, request, request->id, status));
  }
  return TF_OK;
}

/* The placer ranks a fallback as 1: below the types that are listed, and above a CPU that is not.
 */
static TF_Code add_types(machine *self, machine_types types, TF_Status *status) {
  const device *cpu = device_cpu(0, status);
  if (!cpu) return TF_RESOURCE_EXHAUSTED;
  self->local[self->type_count++] = (device){.name = cpu->name, .priority = cpu->priority};
  for (int i = 0; i < types.count; i++) {
    TF_Status why = {0};
    const device *declared = placer_declare_device(self->names, types.names[i], 0, &why);
    if (!declared) return status_finish(&why, status);
    device *model = declared == cpu ? self->local : &self->local[self->type_count++];
    *model = (device){.name = declared->name,
                      .priority = types.is_ordered ? 1 + types.count - i : declared->priority,
                      .driver = declared->driver};
  }
  return TF_OK;
}

TF_Code machine_for_graph(const graph *of, machine_types types, arena *memory, intern_refs *names,
                          placer_options *out, TF_Status *status) {
  machine *self = arena_zeroed(memory, 1, sizeof *self);
  if (!self) return status_no_memory(status);
  self->memory = memory;
  self->names = names;
  STATUS_RETURN_IF_ERROR(add_types(self, types, status));

  const device_name *added[REMEMBERED_REQUESTS] = {0};
  TF_Code code = add_request(self, &device_name_any, status);
  for (size_t i = 0; i < of->nodes.count && code == TF_OK; i++) {
    const device_name *request = of->nodes.items[i]->request;
    const device_name **seen = &added[hash_mix(0, (uintptr_t)request) % REMEMBERED_REQUESTS];
    if (*seen != request) code = add_request(self, *seen = request, status);
  }
  text_destroy(&self->spelling);
  *out = (placer_options){self->devices, self->count, .soft = true, .is_ordered = types.is_ordered};
  return code;
}
