#include "runtime/eager/context.h"

#include "core/buffer.h"
#include "core/lock.h"
#include "proto/codec.h"
#include "runtime/device/selection.h"
#include "runtime/eager/callee.h"
#include "runtime/eager/custom_device.h"
#include "runtime/eager/dispatch.h"
#include "runtime/eager/packed.h"
#include "runtime/eager/remote.h"
#include "runtime/resource/resources.h"
#include "runtime/resource/variable.h"

static _Atomic uint64_t last_number; /* for serials and epochs */

static pthread_mutex_t spares_lock = PTHREAD_MUTEX_INITIALIZER;
static TFE_Context *spares;
static _Atomic(TFE_Context *) newest;

TFE_Context *context_newest(void) { return newest; }

static TFE_Context *take_spare(void) {
  mutex_lock(&spares_lock);
  TFE_Context *context = spares;
  if (context) spares = context->next_spare;
  if (!context && (context = mem_alloc(sizeof *context))) {
    *context =
        (TFE_Context){.plans = PLAN_CACHE_INIT, .lock = PTHREAD_MUTEX_INITIALIZER, .older = newest};
    newest = context;
  }
  mutex_unlock(&spares_lock);
  return context;
}

static void make_spare(TFE_Context *context) {
  context_end_executors(context);
  trace_unwatch(&context->watcher);
  plan_settings_release(&context->settings);
  context->settings = (plan_settings){0};
  for (device_set *set; (set = context->devices); mem_free(set)) context->devices = set->outgrown;
  mutex_lock(&spares_lock);
  context->next_spare = spares;
  spares = context;
  mutex_unlock(&spares_lock);
}

static TF_Code set_devices(TFE_Context *context, const device_selection *chosen,
                           TF_Status *status) {
  device_set *set = mem_alloc(sizeof *set + chosen->count * sizeof(void *));
  if (!set) return status_no_memory(status);
  *set = (device_set){context->devices, (int)chosen->count};
  memcpy((void *)set->items, (const void *)chosen->items, chosen->count * sizeof(void *));
  context->devices = set;
  return TF_OK;
}

/* The field of `config` that asks for other processes or for hardware that opyard has no way to
 * reach; else NULL. */
static const char *find_unsupported_field(const Pb__Config *config) {
  const Pb__Config__Experimental *experimental = config->experimental;
  if (config->cluster_def && config->cluster_def->n_job) return "cluster_def";
  if (!experimental) return NULL;
  if (experimental->coordination_config && experimental->coordination_config->service_type[0])
    return "experimental.coordination_config";
  if (experimental->enable_multi_host) return "experimental.enable_multi_host";
  return experimental->target_tpu ? "experimental.target_tpu" : NULL;
}

/* TensorFlow's executors give the same results, so opyard's one stands in for each. */
static TF_Code check_executor_type(const Pb__Config *config, TF_Status *status) {
  const char *type = config->experimental ? config->experimental->executor_type : "";
  if (!type[0] || strcmp(type, "DEFAULT") == 0 || strcmp(type, "SINGLE_THREADED_EXECUTOR") == 0)
    return TF_OK;
  return status_set(status, TF_NOT_FOUND,
                    "experimental.executor_type is %s, but must be empty, 'DEFAULT' or "
                    "'SINGLE_THREADED_EXECUTOR'",
                    QUOTED(type));
}

static TF_Code configure(TFE_Context *context, const Pb__Config *config, bool is_host_only,
                         TF_Status *status) {
  const char *unsupported = find_unsupported_field(config);
  if (unsupported)
    return status_set(status, TF_UNIMPLEMENTED,
                      "the ConfigProto sets %s, but a session or a new context has only this "
                      "process's devices. TFE_ContextSetServerDef adds others to a context",
                      unsupported);
  STATUS_RETURN_IF_ERROR(check_executor_type(config, status));
  device_selection chosen = {0};
  TF_Code code = is_host_only ? device_select_cpus(&chosen, 1, status)
                              : device_select(&chosen, config, status);
  if (code == TF_OK) code = set_devices(context, &chosen, status);
  mem_free(chosen.items);
  if (code != TF_OK) return code;
  context->detours = config->log_device_placement ? DETOUR_LOG : 0;
  context->soft_placement = config->allow_soft_placement;
  context->places_pruned_graph = config->graph_options && config->graph_options->place_pruned_graph;
  context->settings.resources =
      resources_new(context->devices->count, config->operation_timeout_in_ms);
  return context->settings.resources ? TF_OK : status_no_memory(status);
}

static TF_Code read_config(TFE_Context *context, bool is_host_only, TF_Status *status) {
  attr_value *bytes = &context->settings.config;
  if (bytes->kind == ATTR_NONE) {
    STATUS_RETURN_IF_ERROR(attr_make_bytes(bytes, ATTR_STRING, "", 0, status));
    return configure(context, &(Pb__Config)PB__CONFIG__INIT, is_host_only, status);
  }
  arena memory = {0};
  Pb__Config *config;
  TF_Code code = proto_decode(&pb__config__descriptor, attr_bytes(*bytes), attr_length(*bytes),
                              &memory, &config, status);
  if (code == TF_OK) code = configure(context, config, is_host_only, status);
  arena_destroy(&memory);
  return code;
}

static TF_Code open_context(TFE_Context *context, const TFE_ContextOptions *options,
                            TF_Status *status) {
  STATUS_RETURN_IF_ERROR(placer_check_policy(options->policy, status));
  if (!(context->registry = registry_or_default(options->settings.registry, status)))
    return TF_RESOURCE_EXHAUSTED;
  context->settings = options->settings;
  context->settings.context = context;
  plan_settings_retain(&context->settings);
  STATUS_RETURN_IF_ERROR(read_config(context, options->is_host_only, status));
  if (options->async && !(context->own_executor = executor_new(0))) return status_no_memory(status);
  if (options->async) context->detours |= DETOUR_EXECUTORS;
  trace_watch(&context->watcher, &context->detours);
  context->policy = options->policy;
  context->serial = context->epoch = ++last_number;
  return TF_OK;
}

TFE_Context *TFE_NewContext(const TFE_ContextOptions *opts, TF_Status *status) {
  if (!status_require(opts, "the options object", status)) return NULL;
  TFE_Context *context = take_spare();
  if (!context) {
    status_no_memory(status);
    return NULL;
  }
  if (open_context(context, opts, status) == TF_OK) return context;
  make_spare(context);
  return NULL;
}

void TFE_ContextClearCaches(TFE_Context *ctx) {
  if (!ctx) return;
  context_wait(ctx, false, NULL); /* queued ops hold their kernels */
  callee_library *functions = ctx->functions;
  if (functions) functions->methods->forget_plans(functions);
  plan_cache_clear(&ctx->plans);
  dispatch_forget_all();
}

void TFE_DeleteContext(TFE_Context *ctx) {
  if (!ctx || ctx->serial == 0) return;
  /* Queued kernels and custom devices may still use the context, so they end first. */
  context_complete_backlog(ctx);
  resources_close(ctx->settings.resources);
  context_wait(ctx, false, NULL);
  custom_device_delete_all(ctx);
  context_wait(ctx, false, NULL);
  /* From here on, a kernel's delete function cannot add plans to the cache being cleared. */
  ctx->serial = 0;
  TFE_ContextClearCaches(ctx);
  callee_library *functions = atomic_exchange(&ctx->functions, NULL);
  if (functions) functions->methods->delete_library(functions);
  remote_cluster *cluster = atomic_exchange(&ctx->cluster, NULL);
  if (cluster) cluster->methods->delete_cluster(cluster);
  variable_end_persistence(ctx->settings.resources);
  packed_forget_devices(ctx);
  make_spare(ctx);
}

TF_DeviceList *TFE_ContextListDevices(TFE_Context *ctx, TF_Status *status) {
  if (!status_require(ctx, "the context", status)) return NULL;
  const remote_cluster *cluster = ctx->cluster;
  if (cluster) return cluster->methods->list_devices(ctx, status);
  const device_set *set = ctx->devices;
  return device_list_new(set->items, set->count, status);
}

static TF_Code split_cpu_locked(TFE_Context *context, int count, TF_Status *status) {
  const device_set *set = context->devices;
  if (count == 1) return TF_OK;
  if (set->count > 1 && !set->items[1]->driver)
    return status_invalid(status, "the context has several CPUs already");
  device_selection chosen = {0};
  TF_Code code = device_select_cpus(&chosen, count, status);
  for (int i = 1; i < set->count && code == TF_OK; i++)
    code = device_select_one(&chosen, set->items[i], status);
  if (code == TF_OK) code = set_devices(context, &chosen, status);
  mem_free(chosen.items);
  if (code != TF_OK) return code;
  context->settings.resources->device_count = context->devices->count;
  context->epoch = ++last_number;
  return TF_OK;
}

void TFE_SetLogicalCpuDevices(TFE_Context *ctx, int num_cpus, const char *prefix,
                              TF_Status *status) {
  if (!status_require(ctx, "the context", status)) return;
  if (prefix && prefix[0] && strcmp(prefix, DEVICE_LOCAL_TASK) != 0) {
    status_format(status, TF_INVALID_ARGUMENT,
                  "CPUs can be added to " DEVICE_LOCAL_TASK " only, not to %s", QUOTED(prefix));
    return;
  }
  mutex_lock(&ctx->lock);
  split_cpu_locked(ctx, num_cpus, status);
  mutex_unlock(&ctx->lock);
}

void TFE_ContextSetLogDevicePlacement(TFE_Context *ctx, unsigned char enable, TF_Status *status) {
  if (!status_require(ctx, "the context", status)) return;
  if (enable)
    ctx->detours |= DETOUR_LOG;
  else
    ctx->detours &= ~(unsigned)DETOUR_LOG;
}

void TFE_ContextSetSoftDevicePlacement(TFE_Context *ctx, unsigned char enable, TF_Status *status) {
  if (status_require(ctx, "the context", status) &&
      atomic_exchange(&ctx->soft_placement, enable != 0) != (enable != 0))
    ctx->epoch = ++last_number;
}

void TFE_HostAddressSpace(TFE_Context *ctx, TF_Buffer *buf) {
  if (ctx) buffer_fill(buf, DEVICE_LOCAL_TASK, strlen(DEVICE_LOCAL_TASK), NULL);
}

/* This must name one device, unlike an op's request. So it gives all of job, replica and task, or
 * none of them. */
static bool is_called(const device_name *device, const char *name) {
  const char *local = device->canonical + strlen(DEVICE_LOCAL_TASK);
  if (strcmp(name, local) == 0 || strcmp(name, local + strlen("/device:")) == 0) return true;
  if (strncmp(name, DEVICE_LOCAL_TASK, strlen(DEVICE_LOCAL_TASK)) != 0) return false;
  intern_refs held = {0};
  const device_name *parsed;
  bool is_same = device_name_parse(&held, name, &parsed, NULL) == TF_OK &&
                 parsed->canonical == device->canonical;
  intern_refs_destroy(&held);
  return is_same;
}

TF_Code context_find_device(const TFE_Context *context, const char *name, device **out,
                            TF_Status *status) {
  const device_set *set = context->devices;
  for (int i = 0; i < set->count; i++) {
    *out = set->items[i];
    if (!name || !name[0] || is_called(&(*out)->name, name)) return TF_OK;
  }
  status_format(status, TF_INVALID_ARGUMENT,
                "no device is called %s. Give a full name or its end, such as 'CPU:0'. ",
                QUOTED(name ? name : ""));
  device_describe_all(status_text(status), set->items, set->count);
  if (name && strcasestr(name, "GPU:"))
    device_suggest_gpu(status_text(status), set->items, set->count);
  return TF_INVALID_ARGUMENT;
}
