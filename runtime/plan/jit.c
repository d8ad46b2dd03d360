#include "runtime/plan/jit.h"

#include "attrs/builder.h"
#include "attrs/signature.h"
#include "core/lock.h"
#include "registry/layer.h"
#include "registry/match.h"
#include "runtime/eager/dispatch.h"

/* A tie between kernels does not count as a miss, since adding another kernel would not resolve it.
 */
static bool is_miss(const match_query *query, const device_set *devices,
                    const device_name *request) {
  for (int i = 0; i < devices->count; i++) {
    const device_name *name = &devices->items[i]->name;
    const kernel_def *kernel;
    if (device_name_fits(request, name) &&
        (match_kernel(query, name->type, &kernel, NULL) != TF_OK || kernel))
      return false;
  }
  return true;
}

static TF_Code call_handler(const match_query *query, const char *device_type, TF_Status *status) {
  opyard_registry *registry = query->entry->registry;
  opyard_miss_handler handler = registry->layer->on_miss;
  TF_Status outcome = {0};
  TF_AttrBuilder node;
  builder_init(&node, registry, (op_entry *)query->entry);
  if (attr_set_merge(&node.attrs, query->attrs, &outcome) == TF_OK && handler)
    handler(registry->layer->miss_arg, registry, &node, device_type, &outcome);
  builder_destroy(&node);
  if (outcome.code != TF_OK)
    status_prefix(&outcome, "the miss handler failed for %s on %s: ", query->entry->name,
                  device_type);
  return status_finish(&outcome, status);
}

TF_Code jit_offer_miss(TFE_Context *context, const op_entry *entry, const attr_set *attrs,
                       const device_name *request, TF_Status *status) {
  layer *own = entry->registry->layer;
  if (!own || !own->on_miss) return TF_OK;
  match_query query = match_query_of(entry, attrs);
  const device_set *devices = context->devices;
  if (signature_validate(query.def, attrs, NULL) != TF_OK || !is_miss(&query, devices, request) ||
      !mutex_lock(&own->miss_lock))
    return TF_OK;
  TF_Code code = TF_OK;
  interned offered = NULL;
  /* From the end, where the devices are that the placer prefers. */
  for (int i = devices->count - 1; i >= 0 && code == TF_OK; i--) {
    const device_name *name = &devices->items[i]->name;
    if (name->type == offered || !device_name_fits(request, name)) continue;
    if (!is_miss(&query, devices, request)) break;
    offered = name->type;
    code = call_handler(&query, offered, status);
  }
  mutex_unlock(&own->miss_lock);
  return code;
}

TF_Code opyard_registry_remove_kernel(opyard_registry *registry, uint64_t id, TF_Status *status) {
  const kernel_def *kernel = registry && registry->layer ? layer_remove(registry, id) : NULL;
  if (!kernel)
    return status_set(status, TF_NOT_FOUND, "the registry has no removable kernel with id %llu",
                      (unsigned long long)id);
  for (TFE_Context *context = context_newest(); context; context = context->older)
    plan_cache_forget_kernel(&context->plans, kernel);
  dispatch_forget_kernel(kernel);
  kernel_def_release(kernel);
  return status_clear(status);
}
