/* A call, a branch or a loop that is executed eagerly is a program of one step. Inside a program
 * these kernels only say where such a node can go. */
#include "graph/run/site_kernels.h"

#include "graph/run/draft.h"
#include "runtime/kernel_api/kernel.h"
#include "runtime/resource/variable.h"

typedef struct site_kernel {
  pthread_mutex_t lock;
  linker *linker;
} site_kernel;

static void *create(TF_OpKernelConstruction *construction) {
  site_kernel *self = mem_alloc(sizeof *self);
  if (self)
    *self = (site_kernel){.lock = PTHREAD_MUTEX_INITIALIZER};
  else
    status_no_memory(&construction->status);
  return self;
}

static void destroy(void *state) {
  site_kernel *self = state;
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
  const plan *op = context->plan;
  uint32_t input_count = (uint32_t)op->input_count;
  draft only;
  TF_Code code;
  STATUS_TRY(draft_init(&only, owner, 0, (size_t)op->output_count, &context->status));
  for (int i = 0; i < op->input_count; i++) {
    STATUS_TRY(draft_add_value(&only, op->inputs[i].dtype, home_of(context, i)));
    STATUS_TRY(draft_add_edge(&only, (value_id)i));
  }
  STATUS_TRY(draft_add_step(&only, (draft_step){.has_effects = true, .input_count = input_count}));
  for (uint32_t i = 0; i < (uint32_t)op->output_count; i++) {
    STATUS_TRY(draft_add_value(&only, op->outputs[i].dtype, NULL));
    draft_set_result(&only, i, input_count + i);
  }
  const site_op *site = site_op_find(op->def->name);
  attr_value functions[2];
  site_op_functions(site, &op->attrs, functions);
  STATUS_TRY(draft_make_site(&only, only.steps, site->kind, functions, &op->device->name));
  code = draft_finish(&only, out);
done:
  draft_destroy(&only);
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

static void compute(void *state, TF_OpKernelContext *context) {
  site_kernel *self = state;
  const plan *op = context->plan;
  /* An opyard_plan may outlive its context, whose memory is then unused or another's. */
  if (!context_of_plan(op)) {
    status_format(&context->status, TF_FAILED_PRECONDITION,
                  "its context has been deleted, and the functions with it");
    return;
  }
  linker *owner = linker_renew(&self->linker, &self->lock, op->settings.context, &context->status);
  const program *code;
  if (owner && find_program(owner, context, &code) == TF_OK)
    program_run(code, context->inputs, context->outputs, op->outputs,
                &(run_options){.cancellation = context->cancellation}, &context->status);
  linker_release(owner);
}

#define CODE                           \
  .code = {.create = create,           \
           .compute = compute,         \
           .destroy = destroy,         \
           .ignores_float_mode = true, \
           .is_disposable = true}

static const kernel_row rows[] = {
    {.op = "PartitionedCall", CODE},
    {.op = "StatefulPartitionedCall", CODE},
    {.op = "If", .host_memory = {"cond"}, CODE},
    {.op = "StatelessIf", .host_memory = {"cond"}, CODE},
    {.op = "While", CODE},
    {.op = "StatelessWhile", CODE},
};

const kernel_table site_kernels = {rows, COUNT_OF(rows)};
