#include "graph/exec/control_kernel.h"

#include "graph/exec/compile.h"
#include "runtime/kernel_api/kernel.h"
#include "runtime/resource/variable.h"

typedef struct control_kernel {
  pthread_mutex_t lock;
  linker *linker;
} control_kernel;

void *control_kernel_create(TF_OpKernelConstruction *construction) {
  control_kernel *self = mem_alloc(sizeof *self);
  if (self)
    *self = (control_kernel){.lock = PTHREAD_MUTEX_INITIALIZER};
  else
    status_no_memory(&construction->status);
  return self;
}

void control_kernel_destroy(void *state) {
  control_kernel *self = state;
  if (!self) return;
  linker_release(self->linker);
  pthread_mutex_destroy(&self->lock);
  mem_free(self);
}

static device *home_of(const TF_OpKernelContext *context, int input) {
  const TF_Tensor *tensor = context->inputs[input];
  if (tensor->dtype != TF_RESOURCE) return NULL;
  const variable *known = variable_behind(tensor);
  return known ? known->device : context->plan->device;
}

static TF_Code prepare(linker *owner, TF_OpKernelContext *context, program **out) {
  int count = context->plan->input_count;
  device **homes = mem_alloc((size_t)count * sizeof(void *));
  if (!homes) return status_no_memory(&context->status);
  for (int i = 0; i < count; i++) homes[i] = home_of(context, i);
  TF_Code code = compile_control_op(owner, context->plan, homes, out, &context->status);
  mem_free((void *)homes);
  return code;
}

/* There is one for each list of devices that the resources among the inputs are on. */
static TF_Code find_program(linker *owner, TF_OpKernelContext *context, const program **out) {
  text key = {0};
  text_add(&key, "site");
  for (int i = 0; i < context->plan->input_count; i++) {
    uintptr_t home = (uintptr_t)home_of(context, i);
    if (home) text_add_bytes(&key, &home, sizeof home);
  }
  TF_Code code = key.failed ? status_no_memory(&context->status) : TF_OK;
  program *prepared;
  if (code == TF_OK && !(*out = linker_find(owner, &key)) &&
      (code = prepare(owner, context, &prepared)) == TF_OK)
    code = linker_keep(owner, &key, prepared, out, &context->status);
  text_destroy(&key);
  return code;
}

void control_kernel_compute(void *state, TF_OpKernelContext *context) {
  control_kernel *self = state;
  const plan *op = context->plan;
  /* An opyard_plan may outlive its context, whose memory is then unused or another's. */
  if (!context_of_plan(op)) {
    status_format(&context->status, TF_FAILED_PRECONDITION,
                  "its context has been deleted, and the functions with it");
    return;
  }
  linker *owner = linker_renew(&self->linker, &self->lock, op->settings.context, &context->status);
  run_options options = run_options_of_kernel(context);
  const program *code;
  if (owner && find_program(owner, context, &code) == TF_OK)
    program_run(code, context->inputs, context->outputs, op->outputs, &options, &context->status);
  linker_release(owner);
}
