/* What the files of `opyard run` share. */
#ifndef OPYARD_CLI_RUN_RUN_H
#define OPYARD_CLI_RUN_RUN_H

#include "cli/partition_text.h"

/* A tensor to feed or to fetch. */
typedef struct run_end {
  char *name;          /* as the user or the model calls it; NULL while it is not chosen */
  const char *file;    /* NULL for an output that is only shown, and for an input of strings */
  TF_TString *strings; /* those of --text and --bytes, until they become a tensor */
  int string_count;
} run_end;

/* The arrays are parallel. */
typedef struct run_side {
  run_end *ends;
  TF_Output *tensors;
  TF_Tensor **values;
  int count;
} run_side;

typedef struct run_job {
  const char *path, *signature, *tags;
  char *device; /* such as "/device:CPU:0" */
  bool json;
  run_side inputs, outputs;
  opyard_model *model;
  char *piped_model; /* its bytes, if they came from standard input */
  const opyard_port **ports;
  TF_Graph *graph;
} run_job;

/* run_bind.c */

/* Takes over `name`. */
run_end *run_add_end(run_side *side, char *name, const char *file);
/* Opens the model, imports what its start-up and the outputs need, finds every tensor, and reads
 * and checks the inputs, or fails. */
void run_bind(run_job *job);
/* Fails with the model's inputs if a run's error names one that was not given. */
void run_explain_missing_input(const run_job *job, const char *error);

/* run_values.c */

/* Adds to the strings of the input that has this name, which may be NULL, and is taken over. */
void run_add_string(run_side *inputs, char *name, const char *bytes, size_t length);
/* An input's array or strings, or fails. Strings get `rank` dimensions, if they can. */
TF_Tensor *run_read_value(run_end *end, int rank);
/* Fails, with advice, unless the value has the tensor's dtype and shape. */
void run_check_value(TF_Graph *graph, TF_Output tensor, const run_end *end, const TF_Tensor *value);
/* "float32 [?,3]". To free. */
char *run_describe(const TF_Tensor *tensor);
char *run_describe_expected(TF_Graph *graph, TF_Output tensor);

/* run_report.c */

/* An opyard_timing_handler that adds up times in a JSON object. */
void run_observe(void *times, const char *node, const char *op, const char *device,
                 uint64_t nanoseconds);

/* What was measured. */
typedef struct run_result {
  double loading, first;  /* in milliseconds, as are the next two */
  double median, fastest; /* of the repeats */
  long repeats;
  json_t *times; /* from run_observe: of the repeats, or else of the first run */
  opyard_partitions *delegated;
} run_result;

void run_print_text(const run_job *job, const run_result *result);
void run_print_json(const run_job *job, const run_result *result);

#endif
