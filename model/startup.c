#include "model/startup.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "model/checkpoint/checkpoint.h"

#define CHECKPOINT_PREFIX "variables/variables"

/* Field numbers, as in proto/model.proto. */
enum { META_SAVER = 3, META_COLLECTION = 4, META_ASSET = 6, META_OBJECT_GRAPH = 7 };
enum { SAVER_FILE_NAME_TENSOR = 1, SAVER_RESTORE_OP = 3 };
enum { COLLECTION_NODES = 1, COLLECTION_ANYS = 5, LIST_ITEM = 1, ANY_VALUE = 2 };
enum { ASSET_TENSOR = 1, ASSET_FILE_NAME = 2 };

static bool has_field(proto_reader message, uint32_t number) {
  return wire_next(&message, number, &(proto_reader){0});
}

/* From "node" or "node:1". */
static startup_feed parse_tensor(proto_reader tensor, arena *memory) {
  enum { MOST_DIGITS = 8 };
  char *node = arena_string(memory, wire_chars(tensor), wire_length(tensor));
  char *colon = node ? strrchr(node, ':') : NULL;
  size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;
  if (digits == 0 || digits > MOST_DIGITS || colon[1 + digits]) return (startup_feed){.node = node};
  *colon = '\0';
  return (startup_feed){.node = node, .output = (int)strtol(colon + 1, NULL, 10)};
}

static TF_Code find_init_node(proto_reader meta_graph, arena *memory, const char **out,
                              TF_Status *status) {
  proto_reader signature = wire_lookup(meta_graph, WIRE_META_SIGNATURE, STARTUP_INIT_SIGNATURE),
               name;
  if (signature.at) {
    proto_reader output = wire_lookup(signature, WIRE_SIGNATURE_DEF_OUTPUT, STARTUP_INIT_SIGNATURE);
    if (!output.at)
      return status_set(status, TF_FAILED_PRECONDITION,
                        "the signature '" STARTUP_INIT_SIGNATURE "' has no output of that name");
    name = wire_get(output, WIRE_NAME);
  } else {
    const char *key = "saved_model_main_op";
    proto_reader collection = wire_lookup(meta_graph, META_COLLECTION, key);
    if (!collection.at)
      collection = wire_lookup(meta_graph, META_COLLECTION, key = "legacy_init_op");
    if (!collection.at) return TF_OK;
    proto_reader nodes = wire_get(collection, COLLECTION_NODES);
    if (!wire_next(&nodes, LIST_ITEM, &name) || has_field(nodes, LIST_ITEM))
      return status_set(status, TF_FAILED_PRECONDITION,
                        "the collection '%s' must name exactly one node", key);
  }
  if (wire_length(name)) *out = parse_tensor(name, memory).node;
  return TF_OK;
}

/* The AssetFileDefs, which older models keep in a collection, each inside an Any. */
typedef struct asset_list {
  proto_reader rest;
  bool is_collection;
} asset_list;

static asset_list list_assets(proto_reader meta_graph) {
  proto_reader collection = wire_lookup(meta_graph, META_COLLECTION, "saved_model_assets");
  if (!collection.at || has_field(meta_graph, META_ASSET)) return (asset_list){meta_graph, false};
  return (asset_list){wire_get(collection, COLLECTION_ANYS), true};
}

static bool next_asset(asset_list *list, proto_reader *out) {
  if (!wire_next(&list->rest, list->is_collection ? LIST_ITEM : META_ASSET, out)) return false;
  if (list->is_collection) *out = wire_get(*out, ANY_VALUE);
  return true;
}

static TF_Code read_asset(proto_reader asset, arena *memory, startup_feed *out, TF_Status *status) {
  static const char folder[] = "assets/";
  STATUS_RETURN_IF_ERROR(proto_validate(&pb__asset_file_def__descriptor, asset, status));
  *out = parse_tensor(wire_get(wire_get(asset, ASSET_TENSOR), WIRE_NAME), memory);
  proto_reader name = wire_get(asset, ASSET_FILE_NAME);
  char *path = arena_zeroed(memory, sizeof folder + wire_length(name), 1);
  if (path) memcpy(stpcpy(path, folder), name.at, wire_length(name));
  out->path = path;
  return TF_OK;
}

static bool has_variables(proto_reader graph_def) {
  for (proto_reader node; wire_next(&graph_def, WIRE_GRAPH_NODE, &node);) {
    proto_reader op = wire_get(node, WIRE_NODE_OP);
    if (wire_spells(op, "VarHandleOp") || wire_spells(op, "VariableV2") ||
        wire_spells(op, "Variable"))
      return true;
  }
  return false;
}

/* A model without a checkpoint is not restored, unless it cannot do without one. The init node of a
 * TensorFlow 1 model may set its variables, but that of one with an object graph never does. */
static TF_Code is_restored(const opyard_model *model, bool has_init, bool *out, TF_Status *status) {
  *out = has_field(model->meta_graph, META_SAVER);
  if (!*out) return TF_OK;
  text index = {0};
  if (model->folder) text_format(&index, "%s/" CHECKPOINT_PREFIX ".index", model->folder);
  if (index.failed) return text_destroy(&index), status_no_memory(status);
  bool is_absent = !index.data || (access(index.data, F_OK) != 0 && errno != EACCES);
  text_destroy(&index);
  bool may_set_itself =
      model->folder && has_init && !has_field(model->meta_graph, META_OBJECT_GRAPH);
  if (is_absent) *out = !may_set_itself && has_variables(model->graph);
  return TF_OK;
}

TF_Code startup_read(const opyard_model *model, arena *memory, startup *out, TF_Status *status) {
  *out = (startup){0};
  if (model->format != MODEL_SAVED_MODEL) return TF_OK;
  size_t count = 0;
  proto_reader asset, saver = wire_get(model->meta_graph, META_SAVER);
  asset_list assets = list_assets(model->meta_graph);
  for (asset_list rest = assets; next_asset(&rest, &asset);) count++;
  /* The checkpoint's feed comes after the assets', which both runs share. */
  startup_feed *feeds = arena_zeroed(memory, count + 1, sizeof *feeds);
  if (!feeds) return status_no_memory(status);
  for (size_t i = 0; next_asset(&assets, &asset); i++)
    STATUS_RETURN_IF_ERROR(read_asset(asset, memory, &feeds[i], status));
  feeds[count] = parse_tensor(wire_get(saver, SAVER_FILE_NAME_TENSOR), memory);
  feeds[count].path = CHECKPOINT_PREFIX;

  const char *init = NULL;
  bool restores;
  STATUS_RETURN_IF_ERROR(find_init_node(model->meta_graph, memory, &init, status));
  STATUS_RETURN_IF_ERROR(is_restored(model, init != NULL, &restores, status));
  if (init) out->runs[STARTUP_INIT] = (startup_run){init, feeds, count};
  if (restores)
    out->runs[STARTUP_RESTORE] = (startup_run){
        parse_tensor(wire_get(saver, SAVER_RESTORE_OP), memory).node, feeds, count + 1};
  return memory->failed ? status_no_memory(status) : TF_OK;
}

static TF_Code check_checkpoint(const char *prefix, TF_Status *status) {
  checkpoint *file;
  TF_Code code = checkpoint_open(prefix, &file, status);
  if (code == TF_OK) code = checkpoint_check_shards(file, status);
  checkpoint_close(file);
  return code;
}

static TF_Code check_asset(const char *path, TF_Status *status) {
  if (access(path, F_OK) == 0) return TF_OK;
  int error = errno;
  return status_of_file_error(status, error, "cannot find the asset", QUOTED(path));
}

TF_Code startup_check_files(const opyard_model *model, const startup *self, TF_Status *status) {
  bool restores = self->runs[STARTUP_RESTORE].node != NULL;
  const startup_run *run = &self->runs[restores ? STARTUP_RESTORE : STARTUP_INIT];
  TF_Code code = TF_OK;
  text path = {0};
  for (size_t i = 0; code == TF_OK && model->folder && i < run->feed_count; i++) {
    text_clear(&path);
    text_format(&path, "%s/%s", model->folder, run->feeds[i].path);
    STATUS_TRY(path.failed ? status_no_memory(status) : TF_OK);
    code =
        (restores && i + 1 == run->feed_count ? check_checkpoint : check_asset)(path.data, status);
  }
done:
  text_destroy(&path);
  return code;
}
