#include "graph/grappler/optimizers.h"

#include "core/log.h"
#include "graph/grappler/item.h"
#include "opyard/optimizer.h"
#include "registry/library.h"

typedef void (*optimizer_entry)(TP_OptimizerRegistrationParams *params, TF_Status *status);

/* They live for good, in the order of loading. Any thread may read the list. */
typedef struct optimizer {
  optimizer_entry entry;
  TP_Optimizer functions;
  TP_OptimizerConfigs configs;
  const char *device_type, *file;
  _Atomic(struct optimizer *) next;
  char strings[];
} optimizer;

static _Atomic(optimizer *) optimizers;

/* Registering */

const char *opyard_graph_optimizer_file(const char *device_type) {
  for (const optimizer *each = optimizers; each && device_type; each = each->next)
    if (strcmp(each->device_type, device_type) == 0) return each->file;
  return NULL;
}

static TF_Code validate(const TP_OptimizerRegistrationParams *params, const optimizer *filled,
                        TF_Status *status) {
  const char *unset = !params->struct_size               ? "the struct_size of its parameters"
                      : !params->device_type             ? "device_type"
                      : !filled->functions.struct_size   ? "the struct_size of TP_Optimizer"
                      : !filled->functions.optimize_func ? "optimize_func"
                      : !filled->configs.struct_size     ? "the struct_size of TP_OptimizerConfigs"
                                                         : NULL;
  if (unset) return status_set(status, TF_FAILED_PRECONDITION, "TF_InitGraph must set %s", unset);
  const char *other = opyard_graph_optimizer_file(params->device_type);
  if (!other) return TF_OK;
  return status_set(status, TF_ALREADY_EXISTS, "the device type %s has that of %s",
                    QUOTED(params->device_type), QUOTED(other));
}

static TF_Code add_optimizer(optimizer_entry entry, const char *file, TF_Status *status) {
  optimizer filled = {entry, .functions.struct_size = TP_OPTIMIZER_STRUCT_SIZE,
                      .configs.struct_size = TP_OPTIMIZER_CONFIGS_STRUCT_SIZE};
  TP_OptimizerRegistrationParams params = {TP_OPTIMIZER_REGISTRATION_PARAMS_STRUCT_SIZE,
                                           .major_version = GO_MAJOR,
                                           .minor_version = GO_MINOR,
                                           .patch_version = GO_PATCH,
                                           .optimizer_configs = &filled.configs,
                                           .optimizer = &filled.functions};
  entry(&params, status);
  STATUS_RETURN_IF_ERROR(status->code);
  STATUS_RETURN_IF_ERROR(validate(&params, &filled, status));
  size_t type_size = strlen(params.device_type) + 1, file_size = strlen(file) + 1;
  optimizer *added = mem_alloc(sizeof *added + type_size + file_size);
  if (!added) return status_no_memory(status);
  *added = filled;
  added->device_type = memcpy(added->strings, params.device_type, type_size);
  added->file = memcpy(added->strings + type_size, file, file_size);
  _Atomic(optimizer *) *end = &optimizers;
  while (*end) end = &(*end)->next;
  *end = added;
  return TF_OK;
}

TF_Code library_add_optimizer(void *entry, const char *path, TF_Status *status) {
  for (const optimizer *each = optimizers; each; each = each->next)
    if (each->entry == (optimizer_entry)entry) return TF_OK;
  TF_Status outcome = {0};
  if (add_optimizer((optimizer_entry)entry, path, &outcome) != TF_OK)
    status_prefix(&outcome, "cannot add the graph optimizer of %s: ", QUOTED(path));
  return status_finish(&outcome, status);
}

/* Running */

static THREAD_LOCAL opyard_registry *offered_registry;

opyard_registry *optimizers_registry(void) { return offered_registry; }

static void report_failure(const compiler *self, const optimizer *used, const char *what,
                           const TF_Status *why) {
  if (!log_has_handler() && !(self->out->linker->context->detours & DETOUR_LOG)) return;
  log_line(OPYARD_LOG_WARNING, "the graph optimizer of %s %s, so the graph stays as it was: %s",
           QUOTED(used->file), what, TF_Message(why));
}

static TF_Code simplify(compiler *self, const TP_OptimizerConfigs *configs) {
  bool keeps_identities = configs->disable_model_pruning == TF_TriState_On &&
                          configs->dependency_optimization == TF_TriState_Off;
  return compiler_simplify(
      self, self->config.forwards_first && !keeps_identities,
      self->config.folds_first && configs->constant_folding != TF_TriState_Off);
}

/* One round. Sets `*node_count` if the graph has been replaced. */
static TF_Code offer(compiler *self, const optimizer *used, void *state, size_t *node_count,
                     bool *out_failed) {
  TF_GrapplerItem item;
  TF_Buffer answer = {0};
  TF_Status why = {0};
  const char *what = "failed";
  TF_Code code;
  STATUS_TRY(item_init(&item, self));
  if (item.graph_def.length > PROTO_MAX_SIZE) {
    what = "cannot be called";
    status_format(&why, TF_OUT_OF_RANGE, "the GraphDef would have 2 GB or more");
  } else {
    const TF_Buffer given = {item.graph_def.data, item.graph_def.length, NULL};
    opyard_registry *outer = offered_registry;
    offered_registry = self->graph.registry;
    used->functions.optimize_func(state, &given, &item, &answer, &why);
    offered_registry = outer;
  }
  if (why.code == TF_OK) {
    what = "gave a graph that cannot run";
    STATUS_TRY(item_adopt(&item, answer.data ? wire_of(answer.data, answer.length) : wire_of("", 0),
                          node_count, &why));
  }
  /* TF_ABORTED is how an optimizer says that it had nothing to do. */
  if ((*out_failed = why.code != TF_OK && why.code != TF_ABORTED))
    report_failure(self, used, what, &why);
done:
  if (answer.data_deallocator) answer.data_deallocator((void *)answer.data, answer.length);
  status_destroy(&why);
  item_destroy(&item);
  return code;
}

/* TensorFlow counts the nodes of the whole graph at first, and a function's _Retval nodes. */
static TF_Code run_optimizer(compiler *self, const optimizer *used) {
  const rewriter_config *config = &self->config;
  size_t count = self->source ? self->source->nodes.count : self->graph.nodes.count - 1;
  if (self->out->function) count += self->out->result_count;
  if ((int64_t)count < config->least_nodes) return TF_OK;
  void *state = used->functions.create_func ? used->functions.create_func() : NULL;
  TF_Code code = TF_OK;
  bool has_failed = false;
  for (int round = 0; round < config->rounds && code == TF_OK; round++) {
    if ((int64_t)count < config->least_nodes || (has_failed && config->stops_at_error)) break;
    code = simplify(self, &used->configs);
    if (code == TF_OK) code = offer(self, used, state, &count, &has_failed);
  }
  if (used->functions.destroy_func) used->functions.destroy_func(state);
  return code;
}

static TF_Code run_optimizers(compiler *self) {
  for (const optimizer *each = optimizers; each && self->config.rounds; each = each->next)
    if (compiler_uses_device_type(self, each->device_type))
      STATUS_RETURN_IF_ERROR(run_optimizer(self, each));
  return TF_OK;
}

static const graph_pass pass = {"plugins", run_optimizers};

device_passes plugin_optimizer_passes = {NULL, PHASE_MODEL, &pass, 1, NULL};
