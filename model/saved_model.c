/* Loading a SavedModel into a session: import its graph, and do its start-up runs. */
#include "core/buffer.h"
#include "core/tensor.h"
#include "core/tstring.h"
#include "graph/api/import.h"
#include "model/startup.h"
#include "proto/model.pb-c.h"

static const char *const run_names[] = {[STARTUP_RESTORE] = "restore", [STARTUP_INIT] = "init"};

/* Start-up runs */

static TF_Code new_path_tensor(const char *folder, const char *path, TF_Tensor **out,
                               TF_Status *status) {
  if (!(*out = tensor_new(status))) return TF_RESOURCE_EXHAUSTED;
  STATUS_RETURN_IF_ERROR(
      tensor_init_host(*out, &(tensor_layout){TF_STRING, {0}, 1, sizeof(TF_TString)}, status));
  text whole = {0};
  text_format(&whole, "%s/%s", folder, path);
  bool is_set = !whole.failed && tstring_assign(tensor_data(*out), whole.data, whole.length);
  text_destroy(&whole);
  return is_set ? TF_OK : status_no_memory(status);
}

static TF_Code do_run(const opyard_model *model, const startup_run *run, TF_Graph *graph,
                      TF_Session *session, const TF_Buffer *run_options, TF_Status *status) {
  const TF_Operation *target = TF_GraphOperationByName(graph, run->node);
  if (!target) return status_set(status, TF_NOT_FOUND, "the graph has no such node");
  if (run->feed_count && !model->folder)
    return status_set(status, TF_FAILED_PRECONDITION,
                      "it needs the files in the model's folder, but the model came as bytes");
  TF_Output *tensors = mem_zeroed(run->feed_count, sizeof *tensors);
  TF_Tensor **values = (TF_Tensor **)mem_zeroed(run->feed_count, sizeof(void *));
  TF_Code code;
  STATUS_TRY(tensors && values ? TF_OK : status_no_memory(status));
  for (size_t i = 0; i < run->feed_count; i++) {
    const startup_feed *feed = &run->feeds[i];
    tensors[i] = (TF_Output){TF_GraphOperationByName(graph, feed->node), feed->output};
    if (!tensors[i].oper)
      STATUS_TRY(status_invalid(status, "the graph has no node %s to take the path of %s",
                                QUOTED(feed->node), QUOTED(feed->path)));
    STATUS_TRY(new_path_tensor(model->folder, feed->path, &values[i], status));
  }
  TF_Status outcome = {0};
  TF_SessionRun(session, run_options, tensors, values, (int)run->feed_count, NULL, NULL, 0, &target,
                1, NULL, &outcome);
  code = status_finish(&outcome, status);
done:
  for (size_t i = 0; values && i < run->feed_count; i++) TF_DeleteTensor(values[i]);
  mem_free((void *)values);
  mem_free(tensors);
  return code;
}

static TF_Code do_runs(const opyard_model *model, const startup *plan, TF_Graph *graph,
                       TF_Session *session, const TF_Buffer *run_options, TF_Status *status) {
  for (int i = 0; i < STARTUP_RUN_COUNT; i++) {
    const startup_run *run = &plan->runs[i];
    TF_Code code = run->node ? do_run(model, run, graph, session, run_options, status) : TF_OK;
    if (code == TF_OK) continue;
    status_prefix(status, "its %s op %s failed: ", run_names[i], QUOTED(run->node));
    return code;
  }
  return TF_OK;
}

static TF_Code prepare(const opyard_model *model, arena *memory, startup *out, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(startup_read(model, memory, out, status));
  return startup_check_files(model, out, status);
}

TF_Code opyard_import_options_keep_startup(TF_ImportGraphDefOptions *options,
                                           const opyard_model *model, TF_Status *status) {
  if (!status_require(options && model, "the options object or the model", status))
    return TF_INVALID_ARGUMENT;
  arena memory = {0};
  startup plan;
  TF_Code code = startup_read(model, &memory, &plan, status);
  for (const startup_run *run = plan.runs; code == TF_OK && run < plan.runs + STARTUP_RUN_COUNT;
       run++) {
    if (run->node) TF_ImportGraphDefOptionsAddReturnOperation(options, run->node);
    for (size_t i = 0; i < run->feed_count; i++)
      TF_ImportGraphDefOptionsAddReturnOperation(options, run->feeds[i].node);
  }
  arena_destroy(&memory);
  return code;
}

TF_Code opyard_model_run_startup(const opyard_model *model, TF_Graph *graph, TF_Session *session,
                                 TF_Status *status) {
  if (!status_require(model && graph && session, "the model, the graph or the session", status))
    return TF_INVALID_ARGUMENT;
  arena memory = {0};
  startup plan;
  TF_Code code = prepare(model, &memory, &plan, status);
  if (code == TF_OK) code = do_runs(model, &plan, graph, session, NULL, status);
  arena_destroy(&memory);
  return code;
}

/* TF_LoadSessionFromSavedModel */

static TF_Code check_arguments(const TF_Buffer *run_options, const model_tags *tags,
                               TF_Graph *graph, const TF_Buffer *meta_graph_def, arena *memory,
                               TF_Status *status) {
  if (tags->count < 0) return status_invalid(status, "tags_len is %d", tags->count);
  for (int i = 0; i < tags->count; i++)
    if (!tags->names[i]) return status_invalid(status, "tag %d is NULL", i);
  if (TF_GraphNextOperation(graph, &(size_t){0}))
    return status_invalid(status, "a SavedModel is loaded into an empty graph, but this has nodes");
  if (meta_graph_def && meta_graph_def->data)
    return status_invalid(status, "the buffer for the MetaGraphDef must be empty");
  Pb__RunOptions *options;
  return run_options ? proto_decode(&pb__run_options__descriptor, run_options->data,
                                    run_options->length, memory, &options, status)
                     : TF_OK;
}

static TF_Code import(const opyard_model *model, TF_Graph *graph, TF_Status *status) {
  TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
  if (!options) return status_no_memory(status);
  options->is_of_saved_model = true;
  TF_Buffer graph_def = opyard_model_graph_def(model);
  TF_Status outcome = {0};
  TF_GraphImportGraphDef(graph, &graph_def, options, &outcome);
  TF_DeleteImportGraphDefOptions(options);
  return status_finish(&outcome, status);
}

/* Start-up needs the nodes, and so can fail only after the import. These two undo that. */

static graph_mark mark_graph(TF_Graph *graph) {
  graph_mark mark = api_begin(graph);
  api_commit(graph, &mark, TF_OK);
  return mark;
}

static void roll_back_graph(TF_Graph *graph, const graph_mark *mark, TF_Code failure) {
  api_begin(graph);
  api_commit(graph, mark, failure);
}

TF_Session *TF_LoadSessionFromSavedModel(const TF_SessionOptions *session_options,
                                         const TF_Buffer *run_options, const char *export_dir,
                                         const char *const *tags, int tags_len, TF_Graph *graph,
                                         TF_Buffer *meta_graph_def, TF_Status *status) {
  if (!status_require(session_options && export_dir && graph && (tags || tags_len <= 0),
                      "an argument", status))
    return NULL;
  TF_Code code;
  arena memory = {0};
  model_tags wanted = {tags, tags_len};
  opyard_model *model = NULL;
  TF_Session *session = NULL;
  TF_Buffer copy = {0};
  graph_mark before = mark_graph(graph);
  STATUS_TRY(check_arguments(run_options, &wanted, graph, meta_graph_def, &memory, status));
  STATUS_TRY(model_load_saved(export_dir, &wanted, &model, status));
  if (!(session = TF_NewSession(graph, session_options, status))) STATUS_TRY(TF_UNKNOWN);

  startup plan;
  code = prepare(model, &memory, &plan, status);
  if (code == TF_OK && meta_graph_def)
    code = buffer_fill(&copy, model->meta_graph.at, wire_length(model->meta_graph), status);
  if (code == TF_OK) code = import(model, graph, status);
  if (code == TF_OK) code = do_runs(model, &plan, graph, session, run_options, status);
  if (code != TF_OK) {
    status_prefix(status, "cannot load the SavedModel %s: ", QUOTED(export_dir));
  } else if (meta_graph_def) {
    *meta_graph_def = copy;
  }
done:
  opyard_model_delete(model);
  arena_destroy(&memory);
  if (code == TF_OK) return session;
  if (copy.data_deallocator) copy.data_deallocator((void *)copy.data, copy.length);
  if (!session) return NULL;
  TF_DeleteSession(session, NULL);
  roll_back_graph(graph, &before, code);
  return NULL;
}
