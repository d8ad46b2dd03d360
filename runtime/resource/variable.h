/* Resource variables.
 *
 * A variable is known by its device, container and name. It lasts while a resource tensor refers to
 * it and, if it has a name and a value, until it is destroyed or its context is deleted. Reading it
 * shares the value's bytes, and shared bytes are never written to. */
#ifndef OPYARD_RUNTIME_RESOURCE_VARIABLE_H
#define OPYARD_RUNTIME_RESOURCE_VARIABLE_H

#include "runtime/kernel_api/kernel.h"

/* The shared_name that TensorFlow's clients use to ask for a variable of their own. */
#define VARIABLE_UNNAMED "cd2c89b7-88b7-44c8-ad83-06c2a9158347"

typedef struct variable {
  pthread_mutex_t lock; /* recursive; guards the next five fields */
  TF_Tensor value;      /* unset until it is assigned; in the memory of `device` */
  TF_Tensor host_copy;  /* of `value`, if the CPU fallback has left one since the last change */
  /* While programs have the value only as packed weights, so has the variable, and `value` is
   * unset. Taking the lock unpacks it. */
  TF_Tensor packed;
  int holders;  /* how many TF_VariableInputLockHolders have the lock */
  bool is_lent; /* the kernel that holds the lock has been given `value` to write to */
  /* Changes whenever `value` is replaced, written to or taken away. Any thread may read it. */
  _Atomic uint64_t version;

  device *device;
  TF_DataType declared;    /* its dtype if it is unnamed, and else DTYPE_NONE */
  struct resources *owner; /* its lock guards the next three fields */
  size_t users;
  bool persists;
  UT_hash_handle hh;
  size_t name_offset, key_length;
  char key[];
} variable;

static inline text_label variable_quote_name(const variable *self) {
  return text_quote(self->key + self->name_offset, self->key_length - self->name_offset);
}

/* The attributes of a VarHandleOp. As in TensorFlow, the shape binds no value, and the dtype only
 * that of an unnamed variable. */
typedef struct variable_spec {
  attr_value container, name, shape;
  TF_DataType dtype;
} variable_spec;

/* Initializes an unset tensor as a scalar resource, for a variable on the plan's device. */
TF_Code variable_make_handle(const plan *self, const variable_spec *spec, TF_Tensor *out,
                             TF_Status *status);

/* The same for an unnamed variable with the dtype and shape of `like`, and no value yet. */
TF_Code variable_make_unnamed(const plan *self, const TF_Tensor *like, TF_Tensor *out,
                              TF_Status *status);

/* Initializes an unset tensor as the handle of a new variable on the plan's device, with the name
 * of `original` and no value yet. Nothing else can find it, and it lasts as long as the handle. */
TF_Code variable_make_stand_in(const plan *self, const variable *original, TF_Tensor *out,
                               TF_Status *status);

extern const object_type variable_handle_type;

/* The variable that a tensor's first element holds the handle of; else NULL. */
static inline variable *variable_behind(const TF_Tensor *handle) {
  if (handle->dtype != TF_RESOURCE || handle->count == 0 || handle->storage->device) return NULL;
  variable **found = object_in(tensor_data(handle), &variable_handle_type);
  return found ? *found : NULL;
}

/* For a context that is being deleted: its variables now last only as long as their handles. */
void variable_end_persistence(struct resources *owner);

/* Initializes an unset tensor with the variable's value, which may be packed, or leaves it unset if
 * there is none. While that tensor lasts and `version` stays at `*out_version`, the variable has
 * this value. */
TF_Code variable_snapshot(variable *self, TF_Tensor *out, uint64_t *out_version, TF_Status *status);

/* Counts the variables of a context whose values have these bytes, and that no kernel is using.
 * Unless `packed` is NULL, they take that storage in their place. */
size_t variable_trade_bytes(struct resources *owner, const storage *original, storage *packed);

/* The one way for a kernel to take the lock. If memory runs out, it has the lock all the same, and
 * the variable seems to have no value. */
TF_Code variable_take_lock(variable *self, TF_Status *status);

/* A running kernel's hold on a variable. */
typedef struct variable_access {
  variable *variable;
  bool is_counted; /* else the kernel's input keeps it alive */
} variable_access;

/* Finds the variable that an input stands for.
 * Errors: TF_OUT_OF_RANGE; TF_INVALID_ARGUMENT if it is no resource of the kernel's device. */
TF_Code variable_open(const TF_OpKernelContext *context, int index, variable_access *out,
                      TF_Status *status);
void variable_close(variable_access access);

/* The same, and takes the variable's lock, which all the functions below need. */
TF_Code variable_lock(const TF_OpKernelContext *context, int index, variable_access *out,
                      TF_Status *status);
void variable_unlock(variable_access access);

/* Whether it holds `dtype` or, for DTYPE_NONE, anything. `missing` is the code if it has no value.
 */
TF_Code variable_check_value(const variable *self, TF_DataType dtype, TF_Code missing,
                             TF_Status *status);
/* Whether it has a value with the dtype and shape of `operand`. This and variable_assign also give
 * the error of storage_verify, so that a failed op on a GPU never costs a variable its value. */
TF_Code variable_check_update(const variable *self, const TF_Tensor *operand, TF_Status *status);

/* For a kernel that is about to write to `value` in place. */
void variable_note_change(variable *self);
/* Moves `value` into it. */
void variable_replace(variable *self, TF_Tensor *value);
TF_Code variable_assign(variable *self, const TF_Tensor *value, bool validate_shape,
                        TF_Status *status);
/* Takes a named variable's value away; TF_NOT_FOUND if it has none. An unnamed one keeps it. */
TF_Code variable_destroy(variable *self, TF_Status *status);

#endif
