/* The definition of an op: its arguments and attributes. Immutable once it is registered. */
#ifndef OPYARD_REGISTRY_OP_DEF_H
#define OPYARD_REGISTRY_OP_DEF_H

#include "core/arena.h"
#include "core/attr_set.h"
#include "tensorflow/c/ops.h"

/* One of: a fixed `type` or a `type_attr`, optionally repeated `number_attr` times; or a
 * `type_list_attr`. Unused names are NULL. */
typedef struct op_arg {
  interned name;
  interned type_attr;
  interned number_attr;
  interned type_list_attr;
  TF_DataType type;
  bool is_ref;
} op_arg;

/* The attribute that gives a list argument its length; NULL for a single tensor. */
static inline interned op_arg_length_attr(const op_arg *arg) {
  return arg->number_attr ? arg->number_attr : arg->type_list_attr;
}

typedef struct op_attr {
  interned name;
  attr_kind kind; /* of the value or, with `is_list`, of its items */
  bool is_list;
  bool has_minimum;
  int64_t minimum;          /* of an int, or of a list's length */
  attr_value default_value; /* or ATTR_NONE */
  attr_value allowed;       /* a list, or ATTR_NONE */
} op_attr;

typedef enum op_flag {
  OP_COMMUTATIVE = 1,
  OP_AGGREGATE = 2,
  OP_STATEFUL = 4,
  OP_ALLOWS_UNINITIALIZED_INPUT = 8,
  OP_DISTRIBUTED_COMMUNICATION = 16,
} op_flag;

/* What a graph may assume of a built-in op. Unlike flags, traits are no part of an OpDef. */
typedef enum op_trait {
  OP_IS_CONSTANT = 1,        /* its output is its attribute "value" */
  OP_IS_PLACEHOLDER = 2,     /* it fails unless its output is fed */
  OP_FORWARDS_INPUTS = 4,    /* each output is the input at its index, and it does nothing else */
  OP_READS_ONLY_SHAPES = 8,  /* its outputs do not depend on its inputs' elements */
  OP_IS_ELEMENTWISE = 16,    /* an output element depends on the inputs' at its broadcast index */
  OP_NAMES_VARIABLE = 32,    /* its output is the handle of the variable that its attributes name */
  OP_READS_VARIABLE = 64,    /* its output is the value of the variable that input 0 stands for */
  OP_CHANGES_NO_STATE = 128, /* stateful, but it writes to no resource and no file */
  /* Its output has the shape that its first or second input spells. */
  OP_SHAPED_BY_INPUT_0 = 256,
  OP_SHAPED_BY_INPUT_1 = 512,
  /* It reads or writes files, so it counts as stateful even if its definition does not say so. */
  OP_TOUCHES_FILES = 1024,
  /* Its output has the bytes of input 0, and its rule checks all that it does. */
  OP_RESHAPES = 2048,
  /* In int32 it mostly works on shapes, which the host will need. So a device without a kernel of
   * its own runs the CPU's for that type, with all arguments in host memory. */
  OP_COMPUTES_SHAPES = 1 << 16,
  /* Its kernels constrain a type that TensorFlow's leave open, so a check can refuse sooner. If
   * that attribute is missing, the error still has TensorFlow's code. */
  OP_CONSTRAINS_MORE = 1 << 17,
} op_trait;

typedef void (*op_shape_fn)(TF_ShapeInferenceContext *context, TF_Status *status);

/* The decomposition that a user has defined an op by, for its shape function; else all NULL. */
struct opyard_recipe;
typedef struct op_parts {
  void (*decompose)(void *arg, struct opyard_recipe *recipe);
  void *arg;
  struct opyard_registry *registry; /* which owns the definition */
} op_parts;

/* Per kind, so that checking a definition stays quick. */
enum { OP_MAX_PARTS = 1024 };

typedef struct op_def {
  const char *name;
  op_arg *inputs;
  op_arg *outputs;
  op_attr *attrs;
  int input_count;
  int output_count;
  int attr_count;
  unsigned flags;
  unsigned traits;
  bool is_merely_known; /* TensorFlow's, and not this build's: see registry/known.h */
  int deprecated_version;
  const char *deprecation; /* the explanation; NULL if the op is not deprecated */
  op_shape_fn shape_fn;    /* may be NULL */
  op_parts parts;
  const void *origin; /* an address in the code that defined it; NULL if built in or loaded */
  arena memory;       /* holds the name and arrays */
  intern_refs names;  /* of the arguments and attributes */
} op_def;

/* A definition with zeroed arguments and attributes, to fill in and then validate. */
TF_Code op_def_new(const char *name, size_t inputs, size_t outputs, size_t attrs, op_def **out,
                   TF_Status *status);
void op_def_delete(op_def *def);
TF_Code op_def_deprecate(op_def *def, int version, const char *explanation, TF_Status *status);

/* Checks that the name is legal, and that the parts are unique and fit together. */
TF_Code op_def_validate(const op_def *def, TF_Status *status);

static inline const op_attr *op_def_find_attr(const op_def *def, interned name) {
  for (int i = 0; i < def->attr_count; i++)
    if (def->attrs[i].name == name) return &def->attrs[i];
  return NULL;
}

static inline bool op_def_has_arg(const op_def *def, interned name) {
  for (int i = 0; i < def->input_count + def->output_count; i++)
    if ((i < def->input_count ? def->inputs[i] : def->outputs[i - def->input_count]).name == name)
      return true;
  return false;
}

static inline bool op_def_has_references(const op_def *def) {
  for (int i = 0; i < def->input_count + def->output_count; i++)
    if ((i < def->input_count ? def->inputs[i] : def->outputs[i - def->input_count]).is_ref)
      return true;
  return false;
}

/* The dtypes that an attribute, or its items, may be. */
dtype_set op_attr_allowed_types(const op_attr *attr);

/* The value in `attrs`, else the default, else NULL. `def` may be NULL. */
static inline const attr_value *op_def_attr_value(const op_def *def, const attr_set *attrs,
                                                  interned name) {
  const attr_value *value = attr_set_find(attrs, name);
  if (value || !def) return value;
  const op_attr *attr = op_def_find_attr(def, name);
  return attr && attr->default_value.kind != ATTR_NONE ? &attr->default_value : NULL;
}

/* Checks a value's kind, minimum and allowed values. */
TF_Code op_attr_check_value(const op_attr *attr, attr_value value, TF_Status *status);

/* Sets `kind` and `is_list` from "int" or "list(int)"; false if that is no type of attribute. */
bool op_attr_set_type(op_attr *attr, const char *type, size_t length);
/* The reverse. */
const char *op_attr_type_name(const op_attr *attr);

#endif
