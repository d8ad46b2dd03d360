/* The features that a parsing op asks of each serialized example.
 *
 * A batch is read in two passes. The first finds each feature in each example and counts its
 * values, which gives every output's size. The second decodes the values straight into the
 * outputs. So nothing is allocated for a feature, and nothing large before the input is checked. */
#ifndef OPYARD_OPS_PARSING_FEATURES_H
#define OPYARD_OPS_PARSING_FEATURES_H

#include "ops/elements.h"
#include "ops/parsing/wire.h"
#include "ops/sparse/sparse.h"

/* What the attributes say. */

typedef enum feature_kind {
  FEATURE_SPARSE,
  FEATURE_DENSE,
  FEATURE_RAGGED,
  FEATURE_KINDS
} feature_kind;

/* Which features an op reads, and so which outputs it has for them. */
typedef enum feature_group {
  FEATURES_OF_EXAMPLE,
  FEATURES_OF_CONTEXT,
  FEATURE_LISTS
} feature_group;

typedef struct feature_layout {
  feature_group group;
  int counts[FEATURE_KINDS];
  const attr_value *dense_shapes;
  int first_output, end_output;
} feature_layout;

/* Reads a group's attributes, and checks that they agree. */
TF_Code feature_layout_read(const attr_set *attrs, feature_group group, int first_output,
                            feature_layout *out, TF_Status *status);

/* The index of an output of feature `number` among those of its kind. The parts are, in order:
 * sparse: indices, values, shape; dense: values and, in a list, lengths; ragged: values, splits
 * and, in a list, inner splits. */
int feature_output(const feature_layout *self, feature_kind kind, int number, int part);

/* Checks the dense features' defaults, which start at input `first`. */
TF_Code feature_defaults_rule(const feature_layout *self, const rule_inputs *inputs, int first,
                              TF_Status *status);

/* Checks that three inputs from `first` on, one for each kind, have a key for each feature. */
TF_Code feature_keys_rule(const feature_layout *self, const rule_inputs *inputs, int first,
                          TF_Status *status);

/* Checks the first two inputs: the examples, and names for them that may be left empty. */
TF_Code feature_batch_rule(const feature_layout *self, const rule_inputs *inputs, int least_rank,
                           TF_Status *status);

/* Sets the shapes of the group's outputs, for examples of the shape `batch`. */
void feature_layout_infer(const feature_layout *self, TF_ShapeInferenceContext *context,
                          shape batch, TF_Status *status);

/* The shape of a dense feature's values. `length` is that of a list, or of a padded feature. */
void feature_dense_shape(const feature_layout *self, int number, shape batch, int64_t length,
                         shape_buffer *out);

/* What a run works on. */

typedef struct feature {
  proto_reader key;
  feature_kind kind;
  int number; /* among those of its kind */
  TF_DataType dtype;
  /* For a dense feature. One that is padded can have any multiple of `size` values. */
  shape shape;
  int64_t size;
  bool is_padded, may_be_missing;
  const TF_Tensor *default_value;
  /* Over the batch: values in all and in the longest row, and for a list the same of its steps. */
  int64_t total, longest, total_steps, most_steps;
} feature;

/* A feature in one example. */
typedef struct feature_cell {
  const uint8_t *at;    /* its Feature or FeatureList; NULL if it is missing */
  uint32_t size, count; /* of its bytes, and of its values or steps */
} feature_cell;

typedef struct feature_table {
  const feature_layout *layout;
  const TF_Tensor *examples, *names; /* the names may be NULL */
  int count;
  feature *features;   /* sparse ones, then dense, then ragged */
  feature_cell *cells; /* for each example, one for each feature */
  feature **slots;     /* a hash table by key, with `slot_mask + 1` places */
  size_t slot_mask;
} feature_table;

/* Makes a table whose features lack their keys. `defaults` are the dense features', or NULL for
 * lists. End it with feature_table_destroy, whatever the outcome. */
bool feature_table_init(feature_table *self, TF_OpKernelContext *context,
                        const feature_layout *layout, TF_Tensor *const *defaults);
void feature_table_destroy(feature_table *self);

/* These give keys to all features, from a vector for each kind, or to those of one kind. */
void feature_keys_from_vectors(feature_table *self, TF_Tensor *const *vectors);
void feature_keys_from_list(feature_table *self, feature_kind kind, attr_value list);

/* Enters the keys into the hash table. */
TF_Code feature_table_index(feature_table *self, TF_Status *status);
/* NULL if no feature has that key. */
feature *feature_table_find(const feature_table *self, proto_reader key);

/* The first pass, which fills the cells. */
bool feature_table_scan(feature_table *self, TF_OpKernelContext *context);
/* The second, which sets the outputs. */
bool feature_table_output(feature_table *self, TF_OpKernelContext *context);

static inline proto_reader feature_cell_bytes(feature_cell cell) {
  return cell.at ? wire_of(cell.at, cell.size) : (proto_reader){0};
}

#endif
