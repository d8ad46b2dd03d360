#include "runtime/device/selection.h"

#include <limits.h>
#include <stdlib.h>
#include <strings.h>

#include "core/lock.h"
#include "runtime/device/family.h"

typedef Pb__Config__GpuOptions gpu_options;
typedef Pb__Config__GpuOptions__Experimental experimental_options;

/* The devices of one type, and what a configuration asks of them. */
typedef struct request {
  const char *type;
  device *const *devices; /* in the driver's order */
  int count;
  const char *field; /* the name of `options` */
  const gpu_options *options;
  const experimental_options *experimental;
  TF_Status *status;
} request;

static pthread_mutex_t numbering_lock = PTHREAD_MUTEX_INITIALIZER;

TF_Code device_select_one(device_selection *self, device *added, TF_Status *status) {
  device **grown = mem_grow(self->items, self->count, &self->capacity, sizeof *grown);
  if (!grown) return status_no_memory(status);
  (self->items = grown)[self->count++] = added;
  return TF_OK;
}

TF_Code device_select_cpus(device_selection *self, int count, TF_Status *status) {
  if (count < 1 || count > DEVICE_MAX_CPUS)
    return status_invalid(status,
                          "a context has from 1 to %d CPUs, so its device_count cannot be %d",
                          DEVICE_MAX_CPUS, count);
  for (int id = 0; id < count; id++) {
    device *cpu = device_cpu(id, status);
    STATUS_RETURN_IF_ERROR(cpu ? device_select_one(self, cpu, status) : TF_RESOURCE_EXHAUSTED);
  }
  return TF_OK;
}

static bool is_known_type(const char *name) {
  if (strcmp(name, "CPU") == 0 || strcmp(name, "GPU") == 0) return true;
  for (const device_family *family = device_family_first(); family; family = family->next)
    if (strcmp(name, family->type) == 0) return true;
  return false;
}

/* Leaves `*count` as it is if device_count has no entry for the type. */
static TF_Code read_count(const Pb__Config *config, const char *type, int *count,
                          TF_Status *status) {
  for (size_t i = 0; i < config->n_device_count; i++) {
    const char *key = config->device_count[i]->key;
    if (strcmp(key, type) == 0)
      *count = config->device_count[i]->value;
    else if (strcasecmp(key, type) == 0 && !is_known_type(key))
      return status_invalid(status, "device_count has the key %s, but the type is written %s",
                            QUOTED(key), QUOTED(type));
  }
  return TF_OK;
}

/* Options that cannot be followed */

static TF_Code check_options(const request *self) {
  const experimental_options *experimental = self->experimental;
  double fraction = self->options->per_process_gpu_memory_fraction;
  if (!(fraction >= 0))
    return status_invalid(self->status,
                          "%s.per_process_gpu_memory_fraction is %g, but must be in [0, 1]",
                          self->field, fraction);
  if (fraction > 1 || experimental->use_unified_memory)
    return status_set(self->status, TF_UNIMPLEMENTED,
                      "%s.%s asks for unified memory, but a %s has only its own", self->field,
                      fraction > 1 ? "per_process_gpu_memory_fraction, being above 1,"
                                   : "experimental.use_unified_memory",
                      self->type);
  bool divides = experimental->num_virtual_devices_per_gpu > 1;
  for (size_t i = 0; i < experimental->n_virtual_devices; i++)
    divides |= experimental->virtual_devices[i]->n_memory_limit_mb > 1 ||
               experimental->virtual_devices[i]->n_device_ordinal > 0;
  if (!divides) return TF_OK;
  return status_set(self->status, TF_UNIMPLEMENTED,
                    "%s.experimental.%s asks for virtual devices, but a %s cannot be divided. "
                    "One memory_limit_mb for each is allowed, without device_ordinal",
                    self->field,
                    experimental->num_virtual_devices_per_gpu > 1 ? "num_virtual_devices_per_gpu"
                                                                  : "virtual_devices",
                    self->type);
}

/* Numbers */

static bool is_among(device *const *devices, size_t count, const device *wanted) {
  for (size_t i = 0; i < count; i++)
    if (devices[i] == wanted) return true;
  return false;
}

static TF_Code read_visible_list(const request *self, device_selection *out) {
  const char *list = self->options->visible_device_list;
  for (const char *at = list;; at++) {
    char *end;
    long index = strtol(at, &end, 10);
    const char *next = end + strspn(end, " ");
    if (end == at || (*next && *next != ',') || index < 0 || index >= self->count ||
        is_among(out->items, out->count, self->devices[index]))
      return status_invalid(self->status,
                            "%s.visible_device_list is %s, but must have different numbers of the "
                            "machine's %s devices, from 0 to %d, with commas between them",
                            self->field, QUOTED(list), self->type, self->count - 1);
    STATUS_RETURN_IF_ERROR(device_select_one(out, self->devices[index], self->status));
    if (!*(at = next)) return TF_OK;
  }
}

/* The index of the device that has this number, or -1. */
static int find_numbered(const request *self, int id) {
  for (int i = 0; i < self->count; i++)
    if (self->devices[i]->is_numbered && self->devices[i]->name.id == id) return i;
  return -1;
}

/* Without a list: those that have numbers, in the order of those, and then the others. */
static TF_Code list_all(const request *self, device_selection *out) {
  for (int index; (index = find_numbered(self, (int)out->count)) >= 0;)
    STATUS_RETURN_IF_ERROR(device_select_one(out, self->devices[index], self->status));
  for (int i = 0; i < self->count; i++)
    if (!self->devices[i]->is_numbered)
      STATUS_RETURN_IF_ERROR(device_select_one(out, self->devices[i], self->status));
  return TF_OK;
}

/* The numbers in use always start at 0 and have no gap, so a conflict comes before any change. */
static TF_Code give_numbers(const request *self, const device_selection *chosen) {
  for (int id = 0; id < (int)chosen->count; id++) {
    device *each = chosen->items[id];
    int holder = find_numbered(self, id);
    if (holder >= 0 && self->devices[holder] != each)
      return status_set(self->status, TF_ALREADY_EXISTS,
                        "%s.visible_device_list is %s, but an earlier context or session has made "
                        "the machine's device %d %s:%d. All in a process must number them alike",
                        self->field, QUOTED(self->options->visible_device_list), holder, self->type,
                        id);
    if (each->name.id != id)
      STATUS_RETURN_IF_ERROR(device_init(each, self->type, id, self->status));
    each->is_numbered = true;
  }
  return TF_OK;
}

/* Memory */

static TF_Code check_virtual_devices(const request *self, size_t visible) {
  size_t count = self->experimental->n_virtual_devices;
  if (count == 0 || count == visible) return TF_OK;
  return status_invalid(self->status,
                        "%s.experimental.virtual_devices has %zu entries, but needs one for each "
                        "of the %zu visible %s devices",
                        self->field, count, visible, self->type);
}

static TF_Code limit_memory(const request *self, device *limited) {
  const double megabyte = 1 << 20, size = (double)limited->memory_bytes;
  const experimental_options *experimental = self->experimental;
  const char *field;
  double bytes;
  if (experimental->n_virtual_devices &&
      experimental->virtual_devices[limited->name.id]->n_memory_limit_mb) {
    field = "experimental.virtual_devices.memory_limit_mb";
    bytes = experimental->virtual_devices[limited->name.id]->memory_limit_mb[0] * megabyte;
  } else if (self->options->per_process_gpu_memory_fraction > 0) {
    field = "per_process_gpu_memory_fraction";
    bytes = self->options->per_process_gpu_memory_fraction * size;
  } else if (experimental->gpu_system_memory_size_in_mb > 0) {
    field = "experimental.gpu_system_memory_size_in_mb";
    bytes = size - experimental->gpu_system_memory_size_in_mb * megabyte;
  } else {
    return TF_OK;
  }
  if (!(bytes >= 1))
    return status_invalid(self->status, "%s.%s leaves %s no memory: it reports %.0f bytes",
                          self->field, field, limited->name.canonical, size);
  const double most = size > 0 ? size : 0x1p62; /* a plug-in need not report a size */
  TF_Code code =
      limited->limit_memory(limited, (size_t)(bytes < most ? bytes : most), self->status);
  if (code != TF_OK) status_prefix(self->status, "%s.%s: ", self->field, field);
  return code;
}

/* Selecting */

/* Programs set these options for whatever machine they may meet. So, as in TensorFlow, they are
 * judged only if they have a device to apply to. */
static TF_Code select_type(device_selection *out, request self, int most) {
  static const gpu_options no_options = PB__CONFIG__GPU_OPTIONS__INIT;
  static const experimental_options none = PB__CONFIG__GPU_OPTIONS__EXPERIMENTAL__INIT;
  if (self.count == 0 || most <= 0) return TF_OK;
  if (!self.options) self.options = &no_options;
  self.experimental = self.options->experimental ? self.options->experimental : &none;
  STATUS_RETURN_IF_ERROR(check_options(&self));
  TF_Code code;
  device_selection chosen = {0};
  mutex_lock(&numbering_lock);
  STATUS_TRY(self.options->visible_device_list[0] ? read_visible_list(&self, &chosen)
                                                  : list_all(&self, &chosen));
  if (chosen.count > (size_t)most) chosen.count = (size_t)most;
  STATUS_TRY(check_virtual_devices(&self, chosen.count));
  code = give_numbers(&self, &chosen);
done:
  mutex_unlock(&numbering_lock);
  for (size_t i = 0; i < chosen.count && code == TF_OK; i++)
    if ((code = limit_memory(&self, chosen.items[i])) == TF_OK)
      code = device_select_one(out, chosen.items[i], self.status);
  mem_free(chosen.items);
  return code;
}

/* Filters */

TF_Code device_filter_parse(intern_refs *holder, const char *filter, const device_name **out,
                            TF_Status *status) {
  const char *colon = strchr(filter, ':');
  bool is_short = filter[0] != '/' && colon && colon[1] >= '0' && colon[1] <= '9';
  text full = {0};
  text_format(&full, "%s%s", is_short ? "/device:" : "", filter);
  TF_Code code =
      full.failed ? status_no_memory(status) : device_name_parse(holder, full.data, out, status);
  text_destroy(&full);
  if (code != TF_OK) status_prefix(status, "device_filters: ");
  return code;
}

/* How many devices of a type other than CPU there may be. Filters that name types leave out the
 * others. Their jobs, tasks and numbers do not bear on local devices. */
static TF_Code most_of_type(const Pb__Config *config, const char *type, int *out,
                            TF_Status *status) {
  TF_Code code = TF_OK;
  bool names_any = false, names_this = false;
  intern_refs names = {0};
  for (size_t i = 0; i < config->n_device_filters; i++) {
    const device_name *filter;
    STATUS_TRY(device_filter_parse(&names, config->device_filters[i], &filter, status));
    names_any |= filter->type != NULL;
    names_this |= filter->type && strcmp(filter->type, type) == 0;
  }
  *out = INT_MAX;
  code = read_count(config, type, out, status);
  if (names_any && !names_this) *out = 0;
done:
  intern_refs_destroy(&names);
  return code;
}

TF_Code device_select(device_selection *self, const Pb__Config *config, TF_Status *status) {
  int cpus = 1, most;
  STATUS_RETURN_IF_ERROR(read_count(config, "CPU", &cpus, status));
  STATUS_RETURN_IF_ERROR(device_select_cpus(self, cpus, status));
  request gpus = {"GPU", .field = "gpu_options", .options = config->gpu_options, .status = status};
  STATUS_RETURN_IF_ERROR(most_of_type(config, "GPU", &most, status));
  if (most > 0) STATUS_RETURN_IF_ERROR(device_builtin_gpus(&gpus.devices, &gpus.count, status));
  STATUS_RETURN_IF_ERROR(select_type(self, gpus, most));
  for (const device_family *family = device_family_first(); family; family = family->next) {
    request plugged = {family->type,
                       family->devices,
                       family->count,
                       "pluggable_device_options",
                       config->pluggable_device_options,
                       .status = status};
    STATUS_RETURN_IF_ERROR(most_of_type(config, family->type, &most, status));
    STATUS_RETURN_IF_ERROR(select_type(self, plugged, most));
  }
  return TF_OK;
}
