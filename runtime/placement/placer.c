#include "runtime/placement/placer.h"

#include "attrs/signature.h"

device *placer_declare_device(intern_refs *holder, const char *type, int id, TF_Status *status) {
  bool is_cpu = strcmp(type, "CPU") == 0;
  if (is_cpu && id >= 0 && id < DEVICE_MAX_CPUS) return device_cpu(id, status);
  text full_name = {0};
  text_format(&full_name, DEVICE_LOCAL_TASK "/device:%s:%d", type, id);
  device *named = NULL;
  TF_Code code = full_name.failed ? status_no_memory(status)
                                  : device_of_name(holder, full_name.data, &named, status);
  text_destroy(&full_name);
  if (code == TF_RESOURCE_EXHAUSTED) return NULL;
  if (code == TF_OK && !is_cpu && strcmp(named->name.type, type) == 0) return named;
  status_format(status, TF_INVALID_ARGUMENT, "there can be no device %s number %d", QUOTED(type),
                id);
  return NULL;
}

/* Orders the ways to run an op: by the kernel's priority, and then by the device's.
 *
 * A decomposition gives way to a kernel on any device. But a type of device that has asked for
 * decompositions, or has a fallback, wants whole models. There the two rank above the CPU's
 * kernels, and below those of other devices. */
static int64_t rank_of(opyard_registry *registry, placement where, bool is_ordered) {
  enum { DEVICE_STEP = 4, KERNEL_STEP = 64 };
  const kernel_def *kernel = where.kernel;
  if (kernel->kind == OPYARD_KIND_FALLBACK) return 1;
  if (is_ordered) return where.device->priority;
  int64_t of_device = (int64_t)where.device->priority * DEVICE_STEP;
  if (kernel->kind == OPYARD_KIND_KERNEL)
    return (int64_t)kernel->priority * KERNEL_STEP + of_device;
  if (match_wants_whole_models(registry, where.device->name.type)) return 2;
  return (int64_t)DECOMPOSITION_PRIORITY * KERNEL_STEP + of_device;
}

static bool outranks(opyard_registry *registry, placement candidate, placement best,
                     bool is_ordered) {
  return !best.kernel ||
         rank_of(registry, candidate, is_ordered) > rank_of(registry, best, is_ordered);
}

device *placer_best_device(const device_name *request, device *const *devices, int count) {
  device *best = NULL;
  for (int i = 0; i < count; i++)
    if (device_name_fits(request, &devices[i]->name) &&
        (!best || devices[i]->priority > best->priority))
      best = devices[i];
  return best;
}

static bool has_type(const placer_options *options, interned type) {
  for (int i = 0; i < options->device_count; i++)
    if (options->devices[i]->name.type == type) return true;
  return false;
}

const char *placer_close_device_type(opyard_registry *registry, const device_name *request,
                                     const placer_options *options) {
  if (!request->type || has_type(options, request->type)) return NULL;
  return explain_close_device_type(registry, request->type);
}

void placer_explain_miss(explanation *out, const match_query *query, interned type,
                         const placer_options *options) {
  explanation_of_miss(out, query, type);
  out->close_name = NULL; /* a device has this type */
  int count = out->elsewhere_count;
  out->elsewhere_count = 0;
  for (int i = 0; i < count; i++) {
    if (options->is_open || has_type(options, out->elsewhere[i]))
      out->elsewhere[out->elsewhere_count++] = out->elsewhere[i];
    else if (!out->absent)
      out->absent = out->elsewhere[i];
  }
}

/* What there is instead of a device of this type, which may be NULL, and why. */
static void describe_machine(text *message, const op_entry *entry, interned type,
                             const placer_options *options) {
  text_add(message, ", but there is no such device. ");
  device_describe_all(message, options->devices, options->device_count);
  if (!type || has_type(options, type)) return;
  const failed_registration *failure = failures_find_devices(entry->registry);
  if (failure) text_format(message, " A registration failed: %s.", failure->message);
  const char *meant = explain_close_device_type(entry->registry, type);
  if (meant) text_format(message, " The closest type is %s.", QUOTED(meant));
  if (strcmp(type, "GPU") == 0)
    device_suggest_gpu(message, options->devices, options->device_count);
}

/* An absent type of device that could run the op, if no present one has any kernel for it. */
static interned find_only_home(const match_query *query, const placer_options *options) {
  explanation why = {0};
  for (int i = 0; i < options->device_count; i++) {
    placer_explain_miss(&why, query, options->devices[i]->name.type, options);
    if (why.has_own_kernels) return NULL;
  }
  return why.absent;
}

static COLD TF_Code refuse(const match_query *query, const device_name *request,
                           const placer_options *options, bool runs_elsewhere, TF_Status *status) {
  TF_Code code = runs_elsewhere && !request->is_pin ? TF_INVALID_ARGUMENT : TF_NOT_FOUND;
  text *message = status_begin(status, code);
  if (!message) return code;
  bool is_absent = !placer_best_device(request, options->devices, options->device_count);
  interned home = request->type || is_absent ? NULL : find_only_home(query, options);
  const char *op = query->entry->name;
  if (is_absent) text_format(message, "%s was asked to run on %s", op, QUOTED(request->canonical));
  if (home) text_format(message, "%s runs on %s", op, QUOTED(home));
  if (is_absent || home)
    describe_machine(message, query->entry, home ? home : request->type, options);
  /* Other devices matter if the op could have gone to them. */
  bool explains_all = !runs_elsewhere && (!is_absent || options->soft);
  interned explained = NULL;
  for (int i = 0; i < options->device_count; i++) {
    const device_name *name = &options->devices[i]->name;
    if (name->type == explained || !(explains_all || device_name_fits(request, name))) continue;
    if (explained || is_absent || home) text_add(message, " ");
    explanation why;
    placer_explain_miss(&why, query, explained = name->type, options);
    if (is_absent || home) why.absent = NULL;
    explain_whole(message, &why);
    if (why.absent && strcmp(why.absent, "GPU") == 0)
      device_suggest_gpu(message, options->devices, options->device_count);
  }
  if (request->is_pin)
    text_format(message, " A resource input ties it to %s.", request->canonical);
  else if (runs_elsewhere && !options->soft && request->type)
    text_add(message, " Soft placement would let it move.");
  return code;
}

/* For an attribute that the op's arguments need, and that is missing. TensorFlow looks for a kernel
 * before it looks at those, so TF_NOT_FOUND stands only if a kernel can be found without it. */
static COLD TF_Code refuse_missing(const match_query *query, const placer_options *options,
                                   TF_Status *status) {
  if (query->def->traits & OP_CONSTRAINS_MORE) return TF_NOT_FOUND;
  bool has_kernel = false, is_constrained = false;
  for (int i = 0; i < options->device_count; i++) {
    const kernel_def *kernel;
    is_constrained |= match_kernel(query, options->devices[i]->name.type, &kernel, NULL) != TF_OK;
    has_kernel |= kernel != NULL;
  }
  return has_kernel && !is_constrained ? TF_NOT_FOUND : status_recode(status, TF_INVALID_ARGUMENT);
}

TF_Code placer_choose(const op_entry *entry, const attr_set *attrs, const device_name *request,
                      const placer_options *options, placement *out, TF_Status *status) {
  match_query query = match_query_of(entry, attrs);
  TF_Code code = signature_validate(query.def, attrs, status);
  if (code != TF_OK) return code == TF_NOT_FOUND ? refuse_missing(&query, options, status) : code;

  device_name loosened = *request;
  loosened.type = NULL;
  loosened.id = DEVICE_ANY;
  placement candidate = {0}, requested = {0}, elsewhere = {0};
  bool runs_somewhere = false;
  for (int i = 0; i < options->device_count; i++) {
    device *next = options->devices[i];
    if (options->matcher)
      candidate.kernel = options->matcher->match(options->matcher, &query, next->name.type);
    else if (i == 0 || next->name.type != candidate.device->name.type)
      STATUS_RETURN_IF_ERROR(match_kernel(&query, next->name.type, &candidate.kernel, status));
    candidate.device = next;
    if (!candidate.kernel) continue;
    runs_somewhere = true;
    if (device_name_fits(request, &next->name) &&
        outranks(entry->registry, candidate, requested, options->is_ordered))
      requested = candidate;
    if (device_name_fits(&loosened, &next->name) &&
        outranks(entry->registry, candidate, elsewhere, options->is_ordered))
      elsewhere = candidate;
  }
  *out = !requested.kernel && options->soft && !request->is_pin ? elsewhere : requested;
  return out->kernel ? TF_OK : refuse(&query, request, options, runs_somewhere, status);
}
