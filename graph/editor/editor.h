/* TF_Graph: a graph that users build, import, query and change. Sessions run a snapshot of it.
 *
 * Unless noted, these functions need the graph's lock. */
#ifndef OPYARD_GRAPH_EDITOR_EDITOR_H
#define OPYARD_GRAPH_EDITOR_EDITOR_H

#include "attrs/rules.h"
#include "graph/function_def.h"
#include "graph/name_table.h"
#include "graph/snapshot.h"
#include "tensorflow/c/eager/c_api.h"

/* The GraphDef version of the TensorFlow release whose ABI this is. */
enum { EDITOR_VERSION = 2129 };
enum { EDITOR_LONGEST_NAME = 8192 };
/* The most elements of a tensor that shapes can depend on: the paddings for the highest rank. */
enum { EDITOR_SMALL_TENSOR = 2 * SHAPE_MAX_RANK };

/* An op with validated attributes. Operations that agree in both share one. It never changes. */
typedef struct node_form {
  const op_def *def;
  bool is_function;
  attr_set attrs; /* with defaults */
  TF_Buffer wire; /* a NodeDef of `attrs` alone */
  int input_count, output_count;
  TF_DataType *input_types, *output_types;
  UT_hash_handle hh; /* by outline */
} node_form;

/* The index of both ends of a control edge. */
enum { EDITOR_CONTROL = -1 };

typedef struct editor_edge {
  TF_Output from;
  TF_Input to;
  struct editor_edge *prev, *next;  /* the others from the same output, as utlist links them */
  struct editor_edge *next_control; /* the next control edge to the same operation */
} editor_edge;

typedef struct editor_output {
  shape shape;
  editor_edge *readers;
  TF_Tensor *value;    /* once it has been evaluated, if it is small */
  proto_reader handle; /* for a resource, a HandleData message on what it holds; may be empty */
} editor_output;

struct TF_Operation {
  TF_Graph *graph;
  const node_form *form;
  const char *name;
  const char *device;
  /* A Const's value, where the form's has only a dtype and a shape. Otherwise NULL. */
  TF_Tensor *weights;
  proto_reader extras; /* the NodeDef's other fields, which are only kept for export */
  editor_edge *inputs;
  editor_output *outputs;
  editor_edge *controls, *waiters; /* the control edges to it, and from it */
  node_id id;
  bool is_being_evaluated;
  bool is_opaque; /* shape inference has found that it cannot be evaluated */
  UT_hash_handle hh;
};

typedef struct editor_function {
  proto_reader wire; /* the FunctionDef */
  op_def *def;
  UT_hash_handle hh;
} editor_function;

struct TF_Graph {
  refcount refs;
  pthread_mutex_t lock;
  _Atomic uint64_t revision;
  opyard_registry *registry;
  TF_Operation **operations; /* by id */
  size_t operation_count, operation_capacity;
  size_t tensor_count; /* inputs and outputs */
  /* Tables, each in the order of insertion. */
  TF_Operation *by_name;
  node_form *forms;
  editor_function *functions;
  name_entry *gradients; /* from a function's name to its gradient's */
  /* "a" and "a/b" for "a/b/c", of the first `scoped_count` operations. Only imports ask. */
  name_entry *scopes;
  size_t scoped_count;
  arena scope_memory;
  int producer_version, min_consumer_version;
  /* For a graph that only serves to infer the shapes of a call in `outer`. Otherwise NULL. */
  TF_Graph *outer;
  const editor_function *body_of;
  size_t called_node_count; /* of all such graphs so far */
  bool requires_shape_functions;
  bool has_evaluated;
  TF_Status kept_error;   /* the first failure of a change that has no status */
  TFE_Context *evaluator; /* NULL until it is needed */
  arena memory;
};

/* editor.c */

/* The user's graph, which has the functions and the evaluator. */
static inline TF_Graph *editor_root(const TF_Graph *self) {
  while (self->outer) self = self->outer;
  return (TF_Graph *)self;
}

static inline void editor_lock(const TF_Graph *self) {
  pthread_mutex_lock(&((TF_Graph *)self)->lock);
}
static inline void editor_unlock(const TF_Graph *self) {
  pthread_mutex_unlock(&((TF_Graph *)self)->lock);
}

/* Every change goes between these two, which take and release the lock. If `code` is an error, what
 * was added in between is removed again. editor_commit returns `code`. */
typedef struct editor_mark {
  size_t operations, forms, functions, gradients;
  arena memory;
} editor_mark;

editor_mark editor_begin(TF_Graph *self);
TF_Code editor_commit(TF_Graph *self, const editor_mark *mark, TF_Code code);

/* Reports and forgets the kept error, if there is one. */
TF_Code editor_take_error(TF_Graph *self, TF_Status *status);

/* What an operation is made from. */
typedef struct node_draft {
  proto_reader name, device, extras;
  const node_form *form;
  TF_Tensor *weights; /* editor_add takes it over, and leaves NULL */
  /* NULL, or room for the weights of many operations. One large block can have huge pages, which
   * makes copying into it several times faster. */
  storage *slab;
  size_t slab_used;
  bool skips_weights; /* large ones: the operation only serves to infer shapes */
  TF_Output *inputs;  /* checked; those with the index EDITOR_CONTROL come last */
  size_t input_count, input_capacity;
} node_draft;

TF_Code draft_add_input(node_draft *draft, TF_Output input, TF_Status *status);
/* `version` is that of the GraphDef's producer, which says whether the op is still there. */
TF_Code editor_add(TF_Graph *self, node_draft *draft, int version, TF_Operation **out,
                   TF_Status *status);
TF_Operation *editor_find(const TF_Graph *self, proto_reader name);

/* Enters an edge in its source's list, or takes it out. */
void editor_link(editor_edge *edge);
void editor_unlink(editor_edge *edge);

/* These need no lock. Errors: TF_INVALID_ARGUMENT, but TF_OUT_OF_RANGE for an index. */
TF_Code editor_check_count(const char *what, int count, TF_Status *status);
/* Only that a caller's serialized message is there, and is of a size that protobuf allows. */
TF_Code editor_check_message(const char *what, const void *bytes, size_t length, TF_Status *status);
TF_Code editor_check_operation(const TF_Graph *self, const TF_Operation *operation,
                               TF_Status *status);
TF_Code editor_check_output(const TF_Graph *self, TF_Output output, TF_Status *status);
TF_Code editor_check_type(const node_form *form, int input, TF_Output from, TF_Status *status);

/* For a user, who may write to it. Needs no lock. */
TF_Tensor *editor_copy_tensor(const TF_Tensor *tensor, TF_Status *status);

/* A copy in the graph's memory, followed by a NUL. The arena tells of a failure. */
proto_reader editor_keep(TF_Graph *self, proto_reader bytes);

static inline editor_output *editor_output_of(TF_Output output) {
  return &output.oper->outputs[output.index];
}
static inline TF_DataType editor_type_of(TF_Output output) {
  return output.oper->form->output_types[output.index];
}
static inline TF_DataType editor_base_type(TF_DataType dtype) {
  return (TF_DataType)((unsigned)dtype % DTYPE_REF_OFFSET);
}
static inline bool editor_is(const TF_Operation *operation, const char *op) {
  return strcmp(operation->form->def->name, op) == 0;
}

/* For qsort, on an array of strings. */
static inline int editor_compare_names(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* form.c. An outline is a NodeDef of an op and its attributes, without weights. */

/* Errors: TF_NOT_FOUND for an unknown op; TF_INVALID_ARGUMENT. */
TF_Code form_of_outline(TF_Graph *self, const text *outline, const node_form **out,
                        TF_Status *status);
/* The same from attributes, and with the weights that they hold. */
TF_Code form_of_attrs(TF_Graph *self, const char *op, const attr_set *attrs, node_draft *draft,
                      TF_Status *status);
/* Adds an entry of a NodeDef's attributes. Weights go to `draft` instead. */
TF_Code form_outline_attr(text *outline, proto_reader op, proto_reader entry, node_draft *draft,
                          TF_Status *status);
/* A function of the graph, or else an op. Errors: TF_NOT_FOUND. */
TF_Code form_find_def(const TF_Graph *self, const char *op, const op_def **out, TF_Status *status);
void form_destroy(node_form *form);

/* shapes.c */

TF_Code shapes_infer(TF_Operation *operation, TF_Status *status);
/* Makes an output's shape the better known of the two. */
TF_Code shapes_refine(TF_Output output, shape with, TF_Status *status);

/* handles.c and calls.c. Each does nothing for other operations than its own. */

TF_Code calls_infer(TF_Operation *call, TF_Status *status);
TF_Code handles_infer(TF_Operation *operation, TF_Status *status);

/* evaluate.c */

/* The value of a small tensor that depends on constants and known shapes alone, or NULL. The graph
 * keeps it. Errors: TF_RESOURCE_EXHAUSTED. */
TF_Code evaluate_small(TF_Output output, const TF_Tensor **out, TF_Status *status);
/* For when an operation has changed. */
void evaluate_forget(TF_Graph *self);

/* sizes.c. In these vectors a negative number is unknown, as may be the length. */

TF_Code evaluate_sizes(TF_Output vector, shape_buffer *out, TF_Status *status);
/* For a StridedSlice of a Shape. */
TF_Code evaluate_slice_of_sizes(const TF_Operation *slice, shape_buffer *out, TF_Status *status);

/* function.c. No lock is needed. */

/* Takes over a valid FunctionDef, whatever the outcome. */
TF_Function *function_adopt(text *wire, TF_Status *status);

/* library.c */

editor_function *library_find(const TF_Graph *self, proto_reader name);
/* Adds what a validated FunctionDefLibrary has. */
TF_Code library_import(TF_Graph *self, proto_reader library, TF_Status *status);
void library_export(const TF_Graph *self, text *out);

/* export.c. These write a message's fields, and only the first needs the lock. */

void export_graph(text *out, const TF_Graph *self, bool with_weights);
/* The AttrValue of a Const with weights. */
void export_weights(text *out, const TF_Operation *constant);
/* What follows a NodeDef's inputs. */
void export_node_tail(text *out, const TF_Operation *operation, bool with_weights);
/* Gives the text's bytes to an empty buffer, or frees them. */
TF_Code export_finish(text *bytes, TF_Buffer *out, TF_Status *status);

#endif
