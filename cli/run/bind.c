/* From the names on the command line to a graph, its tensors and their values. */
#include <stdlib.h>
#include <string.h>

#include "cli/run/npy.h"
#include "cli/run/run.h"

enum { MOST_LISTED = 20 };

run_end *run_add_end(run_side *side, char *name, const char *file) {
  size_t count = (size_t)++side->count;
  side->ends = cli_require(reallocarray(side->ends, count, sizeof(run_end)));
  side->tensors = cli_require(reallocarray(side->tensors, count, sizeof(TF_Output)));
  side->values = cli_require(reallocarray((void *)side->values, count, sizeof(void *)));
  side->ends[count - 1] = (run_end){.name = name, .file = file};
  side->tensors[count - 1] = (TF_Output){0};
  side->values[count - 1] = NULL;
  return &side->ends[count - 1];
}

/* Names */

/* "node" or "node:1". The node's name is to free. */
static char *split_tensor(const char *tensor, int *out_index) {
  const char *colon = strrchr(tensor, ':');
  size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;
  bool has_index = digits > 0 && digits < 9 && colon[1 + digits] == '\0';
  *out_index = has_index ? (int)strtol(colon + 1, NULL, 10) : 0;
  return cli_format("%.*s", has_index ? (int)(colon - tensor) : (int)strlen(tensor), tensor);
}

/* Its `oper` is NULL if the graph has no such tensor. */
static TF_Output find_tensor(TF_Graph *graph, const char *tensor) {
  TF_Output found;
  char *node = split_tensor(tensor, &found.index);
  found.oper = TF_GraphOperationByName(graph, node);
  if (found.index >= TF_OperationNumOutputs(found.oper)) found.oper = NULL;
  free(node);
  return found;
}

static const opyard_port *find_port(const run_job *job, const char *name, bool is_output) {
  const opyard_port **port = job->ports;
  while (*port && ((*port)->is_output != is_output || strcmp((*port)->name, name) != 0)) port++;
  return *port;
}

static const char *tensor_of(const run_job *job, const char *name, bool is_output) {
  const opyard_port *port = find_port(job, name, is_output);
  return port ? port->tensor : name;
}

/* Ends a failure with the model's outputs, or with the inputs that the chosen outputs need. */
static _Noreturn void list_ports(const run_job *job, bool is_output) {
  int count = 0;
  for (const opyard_port **port = job->ports; *port; port++) {
    TF_Output tensor = find_tensor(job->graph, (*port)->tensor);
    if ((*port)->is_output != is_output || (!is_output && !tensor.oper) || count++ >= MOST_LISTED)
      continue;
    if (count == 1) (void)fprintf(stderr, "The model's %s:\n", is_output ? "outputs" : "inputs");
    (void)fputs("  ", stderr);
    cli_put_text(stderr, (*port)->name);
    char *expected = tensor.oper ? run_describe_expected(job->graph, tensor) : NULL;
    (void)fprintf(stderr, "%s%s\n", expected ? ": " : "", expected ? expected : "");
    free(expected);
  }
  if (count > MOST_LISTED) (void)fprintf(stderr, "  and %d more\n", count - MOST_LISTED);
  if (count == 0)
    (void)fputs(is_output ? "The model has no outputs.\n" : "These outputs need no input.\n",
                stderr);
  exit(CLI_ERROR);
}

/* The name for a file, or for strings if that is NULL, given without one. To free. */
static char *only_port(const run_job *job, bool is_output, const char *file) {
  const char *name = NULL;
  int count = 0;
  for (const opyard_port **port = job->ports; *port; port++) {
    if ((*port)->is_output != is_output ||
        (!is_output && !find_tensor(job->graph, (*port)->tensor).oper))
      continue;
    name = (*port)->name;
    count++;
  }
  if (count == 1) return cli_format("%s", name);
  if (file)
    cli_warn("say which tensor '%s' is for: --%s NAME=%s", file, is_output ? "output" : "input",
             file);
  else
    cli_warn("say which tensor the strings are for: --text NAME=TEXT or --bytes NAME=FILE");
  list_ports(job, is_output);
}

/* Outputs, and the part of the graph that they need */

static void choose_outputs(run_job *job) {
  run_side *outputs = &job->outputs;
  for (int i = 0; i < outputs->count; i++)
    if (!outputs->ends[i].name) outputs->ends[i].name = only_port(job, true, outputs->ends[i].file);
  if (outputs->count) return;
  for (const opyard_port **port = job->ports; *port; port++)
    if ((*port)->is_output) run_add_end(outputs, cli_format("%s", (*port)->name), NULL);
  if (outputs->count == 0) cli_fail("'%s' has no outputs", job->path);
}

/* Gives the graph a placeholder for an input, and makes the import read that in its tensor's place.
 */
static void add_stand_in(run_job *job, int input, TF_ImportGraphDefOptions *options) {
  run_end *end = &job->inputs.ends[input];
  const opyard_port **first = job->ports;
  bool has_one_input = first[0] && !first[0]->is_output && (!first[1] || first[1]->is_output);
  if (!end->name && has_one_input) end->name = cli_format("%s", first[0]->name);
  if (!end->name) return;
  TF_Tensor *value = job->inputs.values[input] = run_read_value(end, -1);
  int index;
  char *name = cli_format("opyard_run/input_%d", input);
  char *node = split_tensor(tensor_of(job, end->name, false), &index);
  TF_OperationDescription *placeholder = TF_NewOperation(job->graph, "Placeholder", name);
  TF_SetAttrType(placeholder, "dtype", TF_TensorType(value));
  job->inputs.tensors[input].oper = TF_FinishOperation(placeholder, cli_status());
  cli_require_ok();
  TF_ImportGraphDefOptionsAddInputMapping(options, node, index, job->inputs.tensors[input]);
  free(node);
  free(name);
}

static TF_Code try_import(const run_job *job, const TF_ImportGraphDefOptions *options) {
  TF_Buffer graph_def = opyard_model_graph_def(job->model);
  TF_GraphImportGraphDef(job->graph, &graph_def, options, cli_status());
  return TF_GetCode(cli_status());
}

static void import_graph(run_job *job) {
  TF_ImportGraphDefOptions *options = cli_require(TF_NewImportGraphDefOptions());
  TF_ImportGraphDefOptionsSetDefaultDevice(options, job->device);
  opyard_import_options_set_pruning(options, true);
  for (int i = 0, index; i < job->outputs.count; i++) {
    char *node = split_tensor(tensor_of(job, job->outputs.ends[i].name, true), &index);
    TF_ImportGraphDefOptionsAddReturnOperation(options, node);
    free(node);
  }
  if (opyard_import_options_keep_startup(options, job->model, cli_status()) != TF_OK)
    cli_fail("cannot use '%s': %s", job->path, TF_Message(cli_status()));
  /* The nodes before an input tell what dtype and shape it should have, so they are left out only
   * if the import fails with them. */
  TF_Code code = try_import(job, options);
  if (code != TF_OK && job->inputs.count) {
    char *flaw = code == TF_INVALID_ARGUMENT ? cli_format("%s", TF_Message(cli_status())) : NULL;
    for (int i = 0; i < job->inputs.count; i++) add_stand_in(job, i, options);
    code = try_import(job, options);
    if (code == TF_OK && flaw) cli_warn("warning: the inputs replace an invalid node: %s", flaw);
    free(flaw);
  }
  TF_DeleteImportGraphDefOptions(options);
  if (code == TF_OK) return;
  cli_warn("cannot run '%s': %s", job->path, TF_Message(cli_status()));
  if (code != TF_NOT_FOUND && code != TF_UNIMPLEMENTED) {
    for (int i = 0; i < job->outputs.count; i++)
      if (!find_port(job, job->outputs.ends[i].name, true)) list_ports(job, true);
    exit(CLI_ERROR);
  }
  (void)fputs("`opyard check` lists every node that cannot run.\n", stderr);
  exit(CLI_NO);
}

static void find_outputs(run_job *job) {
  run_side *outputs = &job->outputs;
  for (int i = 0; i < outputs->count; i++) {
    const run_end *end = &outputs->ends[i];
    outputs->tensors[i] = find_tensor(job->graph, tensor_of(job, end->name, true));
    if (!outputs->tensors[i].oper) {
      cli_warn("the model has no tensor '%s'", end->name);
      list_ports(job, true);
    }
    TF_DataType dtype = TF_OperationOutputType(outputs->tensors[i]);
    if (end->file && !npy_type_name(dtype))
      cli_fail("'%s' is a tensor of %s, which a .npy file cannot hold", end->name,
               opyard_dtype_name(dtype));
  }
}

/* Inputs */

static bool is_fed(const run_side *inputs, int count, TF_Output tensor) {
  for (int i = 0; i < count; i++)
    if (inputs->tensors[i].oper == tensor.oper && inputs->tensors[i].index == tensor.index)
      return true;
  return false;
}

/* Its `oper` is NULL if the outputs do not need the input. */
static TF_Output find_input(const run_job *job, const run_end *end, TF_Output stand_in) {
  if (stand_in.oper && TF_OperationOutputNumConsumers(stand_in)) return stand_in;
  return find_tensor(job->graph, tensor_of(job, end->name, false));
}

static void read_inputs(run_job *job) {
  run_side *inputs = &job->inputs;
  int kept = 0;
  for (int i = 0; i < inputs->count; i++) {
    run_end end = inputs->ends[i];
    TF_Tensor *value = inputs->values[i];
    if (!end.name) end.name = only_port(job, false, end.file);
    TF_Output tensor = find_input(job, &end, inputs->tensors[i]);
    if (!tensor.oper && find_port(job, end.name, false)) { /* only other outputs need it */
      TF_DeleteTensor(end.strings ? run_read_value(&end, -1) : value);
      free(end.name);
      continue;
    }
    inputs->ends[kept] = end;
    if (!tensor.oper) {
      cli_warn("the outputs depend on no tensor '%s'", end.name);
      list_ports(job, false);
    }
    if (is_fed(inputs, kept, tensor)) cli_fail("input '%s' is given twice", end.name);
    if (!value)
      value =
          run_read_value(&inputs->ends[kept], TF_GraphGetTensorNumDims(job->graph, tensor, NULL));
    inputs->tensors[kept] = tensor;
    inputs->values[kept++] = value;
    run_check_value(job->graph, tensor, &end, value);
  }
  inputs->count = kept;
}

/* Only the session knows which inputs the outputs need: a call may take some that they do not. */
void run_explain_missing_input(const run_job *job, const char *error) {
  for (const opyard_port **port = job->ports; *port && !(*port)->is_output; port++) {
    TF_Output tensor = find_tensor(job->graph, (*port)->tensor);
    if (!tensor.oper || strcmp(TF_OperationOpType(tensor.oper), "Placeholder") != 0 ||
        is_fed(&job->inputs, job->inputs.count, tensor))
      continue;
    char *quoted = cli_format("'%s'", TF_OperationName(tensor.oper));
    bool is_named = strstr(error, quoted);
    free(quoted);
    if (!is_named) continue;
    cli_warn(TF_OperationOutputType(tensor) == TF_STRING
                 ? "an input is missing: --text %s=TEXT"
                 : "an input is missing: --input %s=FILE.npy",
             (*port)->name);
    list_ports(job, false);
  }
}

static bool has_attr(const opyard_op_def *op, const char *name) {
  const char *known;
  for (int i = 0; (known = opyard_op_def_part_name(op, OPYARD_PART_ATTR, i)); i++)
    if (strcmp(known, name) == 0) return true;
  return false;
}

/* A session ignores such an attribute, as TensorFlow's does, unless it is a plain misspelling. */
static void warn_of_unknown_attrs(TF_Graph *graph) {
  int warned = 0;
  TF_Operation *node;
  for (size_t at = 0; warned < MOST_LISTED && (node = TF_GraphNextOperation(graph, &at));) {
    const char *op_name = TF_OperationOpType(node);
    const opyard_op_def *op = opyard_registry_op(NULL, op_name, NULL);
    for (int i = 0, count = op ? TF_OperationGetNumAttrs(node) : 0; i < count; i++) {
      char *name = cli_require(calloc((size_t)TF_OperationGetAttrNameLength(node, i) + 1, 1));
      TF_OperationGetAttrName(node, i, name, cli_status());
      if (name[0] != '_' && !has_attr(op, name) && warned++ < MOST_LISTED)
        cli_warn("warning: node '%s': %s has no attribute '%s', so it is ignored",
                 TF_OperationName(node), op_name, name);
      free(name);
    }
  }
}

void run_bind(run_job *job) {
  job->model = cli_open_model(job->path, job->tags, &job->piped_model);
  /* In a SavedModel, the nodes that nothing reads are no default: some of them save it. */
  if (!job->signature && job->outputs.count == 0 &&
      strcmp(opyard_model_format(job->model), "SavedModel") == 0)
    job->signature = "serving_default";
  if (!(job->ports = opyard_model_ports(job->model, job->signature, cli_status())))
    cli_fail("cannot use '%s': %s", job->path, TF_Message(cli_status()));
  job->graph = cli_require(TF_NewGraph());
  TF_SetRequireShapeInferenceFns(job->graph, false);
  choose_outputs(job);
  import_graph(job);
  warn_of_unknown_attrs(job->graph);
  find_outputs(job);
  read_inputs(job);
}
