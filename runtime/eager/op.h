/* TFE_Op: attributes, inputs and a requested device. */
#ifndef OPYARD_RUNTIME_EAGER_OP_H
#define OPYARD_RUNTIME_EAGER_OP_H

#include "attrs/builder.h"
#include "runtime/eager/context.h"
#include "runtime/eager/spare_refs.h"

enum { OP_INLINE_INPUTS = 8, OP_NOT_INFERRING = -1 };

struct TFE_Op {
  TFE_Context *context;
  uint64_t context_serial;
  const op_def *def;
  const device_name *request;
  const device_name *pin;                /* the device of a resource input, or NULL */
  TFE_CancellationManager *cancellation; /* a reference, or NULL */
  struct callee *callee;                 /* a reference, or NULL unless the op is a function */
  unsigned input_states;                 /* the bits that any input's state had when it was added */
  int next_arg; /* the argument that the next input belongs to, while that is known */
  int input_count;
  int input_capacity;
  TF_Tensor **inputs; /* each that of a handle, to which the op has a reference */
  TF_AttrBuilder builder;
  TF_Tensor *inline_inputs[OP_INLINE_INPUTS];
};

/* For a caller that has taken over the op's references. */
static inline void op_forget_inputs(TFE_Op *op) {
  op->input_count = 0;
  op->input_states = HANDLE_READY;
  op->pin = NULL;
}

static ALWAYS_INLINE void op_drop_inputs(TFE_Op *op) {
  for (TF_Tensor **each = op->inputs, **end = each + op->input_count; each < end; each++) {
    TFE_TensorHandle *input = handle_of(*each);
    if (!is_only_thread())
      spare_refs_release(input);
    else if (UNLIKELY(refcount_release(&input->refs)))
      handle_delete(input);
  }
  op_forget_inputs(op);
}

TF_Code op_parse_request(TFE_Op *op, const char *spelling, TF_Status *status);

/* After a failure the request is as it was. */
static inline TF_Code op_set_request(TFE_Op *op, const char *spelling, TF_Status *status) {
  const device_name *kept = device_name_find(spelling);
  if (UNLIKELY(!kept)) return op_parse_request(op, spelling, status);
  op->request = kept;
  return TF_OK;
}

/* Takes over `replacement`. */
void op_replace_input(TFE_Op *op, int index, TFE_TensorHandle *replacement);

static inline TF_Code op_check_context(const TFE_Op *op, TF_Status *status) {
  if (LIKELY(atomic_load_explicit(&op->context->serial, memory_order_relaxed) ==
             op->context_serial))
    return TF_OK;
  return status_set(status, TF_FAILED_PRECONDITION, "the context of this %s op has been deleted",
                    op->def->name);
}

#endif
