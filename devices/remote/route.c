/* Which worker an op or a copy goes to, what is checked first, and the task that it becomes. */
#include "attrs/signature.h"
#include "core/log.h"
#include "devices/remote/batch.h"
#include "devices/remote/cluster.h"
#include "devices/remote/functions.h"
#include "runtime/async/cancellation.h"
#include "runtime/eager/callee.h"
#include "runtime/eager/inputs.h"
#include "runtime/eager/packed.h"
#include "runtime/eager/thread_settings.h"

/* Tasks. */

/* `arguments` has what a plan would: the device, and the inputs' and outputs' dtypes. */
typedef struct destination {
  worker *to;
  plan arguments;
} destination;

void route_delete_work(remote_work *base) {
  order *self = (order *)base;
  attr_set_destroy(&self->attrs);
  worker_release(self->worker);
  mem_free(self);
}

static TF_Code add_outputs(task *work, const plan *arguments, TF_Status *status) {
  const order *self = (const order *)work->remote;
  for (int i = 0; i < arguments->output_count; i++) {
    TF_DataType dtype = arguments->outputs[i].dtype;
    TFE_TensorHandle *output = handle_new(HANDLE_PENDING, dtype, self->where, self->where);
    if (!output) return status_no_memory(status);
    work->tensors[work->input_count + i] = &output->tensor;
    remote_value value = {self->worker, self->queue, self->op_id, .output = i};
    STATUS_RETURN_IF_ERROR(value_init_tensor(&output->tensor, dtype, self->where, value, status));
  }
  return TF_OK;
}

/* Its inputs are left NULL. */
static TF_Code new_task(TFE_Context *context, const destination *found, order_kind kind,
                        const char *name, task **out, TF_Status *status) {
  executor *queue = thread_settings_executor(context);
  if (queue) STATUS_RETURN_IF_ERROR(executor_admit(queue, status));
  int64_t op_id;
  STATUS_RETURN_IF_ERROR(worker_new_op_id(found->to, &op_id, status));
  size_t name_size = strlen(name) + 1;
  order *self = mem_alloc(sizeof *self + name_size);
  task *work = self ? task_new(found->arguments.input_count, found->arguments.output_count) : NULL;
  if (!work) {
    mem_free(self);
    return status_no_memory(status);
  }
  *self = (order){{cluster_of(context)->base.methods, found->to->link.task_name},
                  kind,
                  .worker = worker_retain(found->to),
                  .queue = queue,
                  .where = found->arguments.device,
                  .op_id = op_id};
  attr_set_init(&self->attrs);
  memcpy(self->name, name, name_size);
  work->remote = &self->base;
  TF_Code code = add_outputs(work, &found->arguments, status);
  if (code == TF_OK)
    *out = work;
  else
    task_finish(work, NULL);
  return code;
}

/* Takes over the task, and runs it now or queues it. */
static TF_Code launch(task *work, TFE_TensorHandle **outputs, TF_Status *status) {
  executor *queue = ((order *)work->remote)->queue;
  int count = work->output_count;
  for (int i = 0; i < count; i++) outputs[i] = task_output(work, i);
  if (queue) {
    executor_submit(queue, work);
    return TF_OK;
  }
  shared_error *error;
  batch_run(work, &error);
  task_finish(work, error);
  if (!error) return TF_OK;
  for (int i = 0; i < count; i++) {
    handle_release(outputs[i]);
    outputs[i] = NULL;
  }
  TF_Code code = status_copy(status, &error->status);
  shared_error_release(error);
  return code;
}

/* Names. */

static bool allows_local(const device_name *name) {
  return (!name->job || strcmp(name->job, "localhost") == 0) && name->replica <= 0 &&
         name->task <= 0;
}

/* What `name`, which allows the task that the server definition calls ours, asks for here. */
static TF_Code translate(const device_name *name, text *out, TF_Status *status) {
  const char *device_part = strstr(name->canonical, "/device:");
  text_format(out, DEVICE_LOCAL_TASK "%s", device_part ? device_part : "");
  return out->failed ? status_no_memory(status) : TF_OK;
}

/* Placing ops. */

static bool is_function(const TFE_Op *op) { return op->callee && !op->callee->is_op; }

static TF_Code choose_for_function(const TFE_Op *op, const device_name *request, const worker *to,
                                   placement *out, TF_Status *status) {
  static const kernel_def no_kernel;
  *out = (placement){placer_best_device(request, to->devices, to->device_count), &no_kernel};
  if (!out->device && op->context->soft_placement) out->device = to->host;
  if (out->device) return signature_validate(op->def, &op->builder.attrs, status);
  status_format(status, TF_INVALID_ARGUMENT,
                "function %s was asked to run on %s, but there is no such device. ",
                QUOTED(op->def->name), QUOTED(request->canonical));
  device_describe_all(status_text(status), to->devices, to->device_count);
  return TF_INVALID_ARGUMENT;
}

static TF_Code choose_for_op(const TFE_Op *op, const device_name *request, const worker *to,
                             placement *out, const op_def **out_def, TF_Status *status) {
  opyard_registry *registry = cluster_registry(op->context, to);
  const op_entry *entry = registry_require_op(registry, op->def->name, status);
  placer_options options = {to->devices, to->device_count, .soft = op->context->soft_placement};
  TF_Code code = entry ? placer_choose(entry, &op->builder.attrs, request, &options, out, status)
                       : TF_NOT_FOUND;
  if (code == TF_OK) {
    *out_def = op_entry_def(entry);
    return TF_OK;
  }
  status_prefix(status, "%s: ", to->link.task_name);
  if (code == TF_NOT_FOUND && registry == op->context->registry)
    text_add(status_text(status),
             " That is by opyard's own kernels; opyard_remote_set_target says "
             "what the task's build has.");
  return code;
}

/* `out->arguments.inputs` is then the caller's to mem_free. */
static TF_Code place_on(const TFE_Op *op, const device_name *request, worker *to, destination *out,
                        TF_Status *status) {
  placement where;
  plan *made = &out->arguments;
  made->def = op->def;
  STATUS_RETURN_IF_ERROR(is_function(op)
                             ? choose_for_function(op, request, to, &where, status)
                             : choose_for_op(op, request, to, &where, &made->def, status));
  STATUS_RETURN_IF_ERROR(plan_arguments(made->def, &op->builder.attrs, where, &made->inputs,
                                        &made->input_count, &made->output_count, status));
  made->outputs = made->inputs + made->input_count;
  made->device = where.device;
  out->to = to;
  return TF_OK;
}

/* Takes the first worker that the request allows and that can run the op. */
static TF_Code place(const TFE_Op *op, const device_name *request, const roster *members,
                     destination *out, TF_Status *status) {
  TF_Code first = TF_OK;
  for (int i = 0; i < members->count; i++) {
    if (!cluster_name_allows(request, members->workers[i]->name)) continue;
    TF_Code code = place_on(op, request, members->workers[i], out, first == TF_OK ? status : NULL);
    if (code == TF_OK) return TF_OK;
    if (first == TF_OK) first = code;
  }
  if (first != TF_OK) return first;
  status_format(status, TF_INVALID_ARGUMENT,
                "%s was asked to run on %s, but there is no such task. ", op->def->name,
                QUOTED(request->canonical));
  cluster_describe_devices(op->context, status_text(status));
  return TF_INVALID_ARGUMENT;
}

/* Running ops. */

/* The policy has no say in what the worker copies between its own devices. */
static TF_Code check_inputs(const TFE_Op *op, destination *found, TF_Status *status) {
  plan *arguments = &found->arguments;
  for (int i = 0; i < arguments->input_count && i < op->input_count; i++) {
    device *home = handle_of(op->inputs[i])->home;
    arguments->inputs[i].home =
        device_name_fits(found->to->name, &home->name) ? home : arguments->device;
  }
  return inputs_check(arguments, op, status);
}

/* Any op with state might, such as a queue's. Those of variables are too common to suspect. */
static bool may_wait(const op_def *def) {
  return (def->flags & (OP_STATEFUL | OP_DISTRIBUTED_COMMUNICATION)) &&
         ((def->flags & OP_DISTRIBUTED_COMMUNICATION) ||
          (!strstr(def->name, "Variable") &&
           strncmp(def->name, "Resource", strlen("Resource")) != 0));
}

/* A worker fills in its own defaults, except those that say how many outputs there are. */
static TF_Code copy_attrs(const op_def *def, const attr_set *given, attr_set *out,
                          TF_Status *status) {
  STATUS_RETURN_IF_ERROR(attr_set_merge(out, given, status));
  for (const op_arg *arg = def->outputs; arg < def->outputs + def->output_count; arg++) {
    interned name = arg->number_attr ? arg->number_attr : arg->type_list_attr;
    const attr_value *value = name ? op_def_attr_value(def, given, name) : NULL;
    if (value) STATUS_RETURN_IF_ERROR(attr_set_add(out, name, attr_retain(*value), status));
  }
  return TF_OK;
}

static TF_Code send_op(TFE_Op *op, destination *found, TFE_TensorHandle **retvals, int *num_retvals,
                       TF_Status *status) {
  const plan *arguments = &found->arguments;
  int room = retvals ? *num_retvals : 0;
  if (room < arguments->output_count)
    return status_invalid(status, "%s has %d outputs, but there is room for %d", op->def->name,
                          arguments->output_count, room);
  *num_retvals = arguments->output_count;
  STATUS_RETURN_IF_ERROR(check_inputs(op, found, status));
  STATUS_RETURN_IF_ERROR(functions_prepare(found->to, op, status));

  task *work;
  STATUS_RETURN_IF_ERROR(new_task(op->context, found, is_function(op) ? ORDER_FUNCTION : ORDER_OP,
                                  op->def->name, &work, status));
  order *self = (order *)work->remote;
  self->may_wait = may_wait(arguments->def);
  TF_Code code = copy_attrs(arguments->def, &op->builder.attrs, &self->attrs, status);
  if (code != TF_OK) {
    task_finish(work, NULL);
    return code;
  }
  work->cancellation = cancellation_retain(op->cancellation);
  for (int i = 0; i < op->input_count; i++) work->tensors[i] = op->inputs[i];
  op_forget_inputs(op);
  op->next_arg = OP_NOT_INFERRING;
  op->request = &arguments->device->name;
  if (op->context->detours & DETOUR_LOG)
    log_line(OPYARD_LOG_INFO, "%s runs on %s", op->def->name, op->request->canonical);
  return launch(work, retvals, status);
}

static TF_Code execute_remotely(TFE_Op *op, const device_name *request, const roster *members,
                                TFE_TensorHandle **retvals, int *num_retvals, TF_Status *status) {
  if (op->input_states & HANDLE_PACKED) STATUS_RETURN_IF_ERROR(packed_stack_inputs(op, status));
  destination found = {0};
  STATUS_RETURN_IF_ERROR(place(op, request, members, &found, status));
  TF_Code code = send_op(op, &found, retvals, num_retvals, status);
  mem_free(found.arguments.inputs);
  return code;
}

/* A function goes where it is asked to, and to its resources only if it is not asked. */
static const device_name *request_of(const TFE_Op *op) {
  if (!op->pin) return op->request;
  bool names_task = op->request->job || op->request->task != DEVICE_ANY;
  return is_function(op) && names_task && cluster_name_allows(op->request, op->pin) ? op->request
                                                                                    : op->pin;
}

TF_Code route_execute(TFE_Op *op, TFE_TensorHandle **retvals, int *num_retvals, bool *out_taken,
                      TF_Status *status) {
  const device_name *request = request_of(op);
  if (!(*out_taken = !allows_local(request))) return TF_OK;
  roster *members = cluster_members(cluster_of(op->context));
  TF_Code code;
  if (!request->is_pin && cluster_name_allows(request, members->own_task)) {
    text local = {0};
    code = translate(request, &local, status);
    if (code == TF_OK) code = op_set_request(op, local.data, status);
    text_destroy(&local);
    *out_taken = code != TF_OK;
  } else {
    code = execute_remotely(op, request, members, retvals, num_retvals, status);
  }
  roster_release(members);
  return code;
}

/* Copies. */

static TF_Code copy_remotely(TFE_Context *context, TFE_TensorHandle *source,
                             const device_name *name, const roster *members, TFE_TensorHandle **out,
                             TF_Status *status) {
  destination found = {.arguments = {1, 1, .outputs = &(plan_arg){.dtype = source->dtype}}};
  for (int i = 0; i < members->count; i++) {
    worker *each = members->workers[i];
    for (int j = 0; j < each->device_count; j++) {
      if (each->devices[j]->name.canonical != name->canonical) continue;
      found.to = each;
      found.arguments.device = each->devices[j];
    }
  }
  if (!found.to) {
    status_format(status, TF_INVALID_ARGUMENT, "no device is called %s. Give a full name. ",
                  QUOTED(name->canonical));
    cluster_describe_devices(context, status_text(status));
    return TF_INVALID_ARGUMENT;
  }
  task *work;
  STATUS_RETURN_IF_ERROR(new_task(context, &found, ORDER_COPY, "", &work, status));
  refcount_retain(&source->refs);
  work->tensors[0] = &source->tensor;
  handle_of(work->tensors[1])->resource_device = handle_resource_device(source);
  return launch(work, out, status);
}

TF_Code route_copy(TFE_Context *context, TFE_TensorHandle *source, const char **name,
                   TFE_TensorHandle **out, bool *out_taken, TF_Status *status) {
  intern_refs names = {0};
  const device_name *parsed;
  TF_Code code = TF_OK;
  bool is_elsewhere =
      device_name_parse(&names, *name, &parsed, NULL) == TF_OK && !allows_local(parsed);
  roster *members = is_elsewhere ? cluster_members(cluster_of(context)) : NULL;
  *out_taken = members;
  if (members && device_name_fits(members->own_task, parsed)) {
    text local = {0};
    device *target;
    code = translate(parsed, &local, status);
    if (code == TF_OK) code = context_find_device(context, local.data, &target, status);
    if (code == TF_OK) *name = target->name.canonical;
    text_destroy(&local);
    *out_taken = code != TF_OK;
  } else if (members) {
    code = copy_remotely(context, source, parsed, members, out, status);
  }
  roster_release(members);
  intern_refs_destroy(&names);
  return code;
}
