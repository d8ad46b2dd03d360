/* What the files behind TF_GraphImportGraphDef share. */
#ifndef OPYARD_GRAPH_API_IMPORT_H
#define OPYARD_GRAPH_API_IMPORT_H

#include "graph/api/graph.h"
#include "graph/import/importer.h"

/* A tensor of the GraphDef or, with API_CONTROL, a node; and what stands for it in the graph. */
typedef struct import_ref {
  proto_reader name;
  int index;
  TF_Output target;
  size_t sequence; /* its place in its list */
  bool was_used;
} import_ref;

typedef struct import_refs {
  import_ref *items;
  size_t count, capacity;
} import_refs;

struct TF_ImportGraphDefOptions {
  const char *prefix;
  const char *default_device;
  bool uniquifies_names, uniquifies_prefix, validates_colocation, prunes;
  /* The GraphDef has been validated, and the shapes that its calls declare are all that is known.
   */
  bool is_of_saved_model;
  import_refs mappings, dependencies, outputs, operations;
  TF_Status error; /* the first failure of a setter */
  arena memory;
};

struct TF_ImportGraphDefResults {
  TF_Output *outputs;
  TF_Operation **operations;
  const char **missing_names;
  int *missing_indexes;
  int output_count, operation_count, missing_count;
  arena memory;
};

/* One call of TF_GraphImportGraphDef. */
typedef struct api_import {
  TF_Graph *graph;
  const TF_ImportGraphDefOptions *options;
  TF_Status *status;
  importer importer;    /* its nodes keep the names that the GraphDef gives them until the end */
  proto_reader *names;  /* by a node's position: its name in the graph */
  import_ref *mappings; /* sorted and distinct */
  size_t mapping_count;
  text prefix; /* empty, or ends with '/' */
  arena scratch;
} api_import;

/* import_names.c: decides what each node will be called. */
TF_Code import_name_nodes(api_import *self);

/* import_options.c */

TF_Code import_prepare_mappings(api_import *self);
import_ref *import_find_mapping(const api_import *self, proto_reader name, int index);

/* import_results.c */
TF_Code import_fill_results(api_import *self, TF_ImportGraphDefResults *out);

#endif
