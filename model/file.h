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
  void *mapping;           /* the bytes are in this, in `owned`, or the caller's */
  size_t mapping_size;
  text owned;
};

/* A SignatureDef. Errors: TF_NOT_FOUND, with the signatures that there are. */
TF_Code model_find_signature(const opyard_model *model, const char *signature, proto_reader *out,
                             TF_Status *status);

/* The names of the tensors that a signature gives, ending with NULL, in `memory`.
 * Errors: TF_NOT_FOUND, with the signatures that there are. */
TF_Code model_signature_outputs(const opyard_model *model, const char *signature, arena *memory,
                                const char ***out_names, TF_Status *status);

/* What another program's file is and what to do instead, or NULL if that is not known. */
const char *model_foreign_contents(proto_reader bytes);
const char *model_foreign_name(const char *path);

#endif
