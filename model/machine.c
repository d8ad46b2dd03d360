#include "model/machine.h"

#include "runtime/placement/placer.h"

enum { REMEMBERED_REQUESTS = 256 };

typedef struct machine {
  const device *local[2]; /* number 0 of the CPU, and of the other type */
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
  for (size_t i = 0; i < COUNT_OF(self->local); i++) {
    STATUS_RETURN_IF_ERROR(add_device(self, self->local[i], request, 0, status));
    if (request->type == self->local[i]->name.type && request->id > 0)
      STATUS_RETURN_IF_ERROR(add_device(self, self->local[i], request, request->id, status));
  }
  return TF_OK;
}

TF_Code machine_for_graph(const graph *of, const char *device_type, arena *memory,
                          intern_refs *names, placer_options *out, TF_Status *status) {
  machine *self = arena_zeroed(memory, 1, sizeof *self);
  if (!self) return status_no_memory(status);
  self->memory = memory;
  self->names = names;
  if (!(self->local[0] = device_cpu(0, status))) return TF_RESOURCE_EXHAUSTED;
  if (!(self->local[1] = placer_declare_device(names, device_type, 0, status)))
    return TF_INVALID_ARGUMENT;

  const device_name *added[REMEMBERED_REQUESTS] = {0};
  TF_Code code = add_request(self, &device_name_any, status);
  for (size_t i = 0; i < of->nodes.count && code == TF_OK; i++) {
    const device_name *request = of->nodes.items[i]->request;
    const device_name **seen = &added[hash_mix(0, (uintptr_t)request) % REMEMBERED_REQUESTS];
    if (*seen != request) code = add_request(self, *seen = request, status);
  }
  text_destroy(&self->spelling);
  *out = (placer_options){self->devices, self->count, .soft = true};
  return code;
}
