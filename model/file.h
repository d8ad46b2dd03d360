/* Model files: telling what one is, and finding the graph in it. */
#ifndef OPYARD_MODEL_FILE_H
#define OPYARD_MODEL_FILE_H

#include "opyard/model.h"
#include "proto/wire.h"

/* Each holds the one before it in its field 2. */
typedef enum model_format { MODEL_GRAPH, MODEL_META_GRAPH, MODEL_SAVED_MODEL } model_format;

struct opyard_model {
  model_format format;
  proto_reader graph;      /* a validated GraphDef */
  proto_reader meta_graph; /* the MetaGraphDef around it, or empty */
  text owned;              /* the bytes are in this, or are the caller's */
  char *folder;            /* that the file is in; NULL for a model from bytes */
};

/* A set of tags, which chooses among a SavedModel's graphs. */
typedef struct model_tags {
  const char *const *names;
  int count;
} model_tags;

/* opyard_model_load for a SavedModel's folder and nothing else, with TensorFlow's status codes.
 * Errors: TF_NOT_FOUND for the folder, its file or the tags; TF_OUT_OF_RANGE for a file that is cut
 * off, and TF_DATA_LOSS for one that is otherwise broken. */
TF_Code model_load_saved(const char *folder, const model_tags *tags, opyard_model **out,
                         TF_Status *status);

/* A SignatureDef. Errors: TF_NOT_FOUND, with the signatures that there are. */
TF_Code model_find_signature(const opyard_model *model, const char *signature, proto_reader *out,
                             TF_Status *status);

/* The names of a signature's tensors, with the parts of sparse and ragged ones. Each list ends with
 * NULL. */
typedef struct signature_tensors {
  const char **inputs, **outputs;
} signature_tensors;

/* For a SignatureDef, in `memory`. */
TF_Code model_signature_tensors(proto_reader signature, arena *memory, signature_tensors *out,
                                TF_Status *status);

/* What another program's file is and what to do instead, or NULL if that is not known. */
const char *model_foreign_contents(proto_reader bytes);
const char *model_foreign_name(const char *path);

#endif
