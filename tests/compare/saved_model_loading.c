/* TF_LoadSessionFromSavedModel. */
#include "../support/model_files.h"
#include "transcript.h"

#define COLLECTION(key, contents) "collection_def { key: '" key "' value { " contents " } } "
#define NODES(key, names) COLLECTION(key, "node_list { value: [" names "] }")

static const float weights[] = {2, -3};

typedef struct request {
  const char *folder;
  const char *tags[4];
  const TF_Buffer *run_options;
  TF_Buffer *meta_graph_def;
  TF_Graph *graph;
} request;

static void fetch(TF_Graph *graph, TF_Session *session, const char *name) {
  TF_Output x = {TF_GraphOperationByName(graph, "x"), 0};
  TF_Output output = {TF_GraphOperationByName(graph, name), 0};
  if (!output.oper) return;
  TF_Tensor *input = new_tensor(TF_FLOAT, (shape){1, {2}}, NULL), *result = NULL;
  TF_SessionRun(session, NULL, &x, &input, 1, &output, &result, 1, NULL, 0, NULL, status);
  if (report("  fetch %s", name)) print_tensor("    value", result);
  TF_DeleteTensor(input);
  TF_DeleteTensor(result);
}

static void load(const char *label, request asked) {
  static const char *const usual[] = {"serve", "cpu", NULL};
  const char *const *tags = asked.tags[0] ? asked.tags : usual;
  int tag_count = 0, node_count = 0;
  while (tags[tag_count] && tags[tag_count][0]) tag_count++;
  TF_Graph *graph = asked.graph ? asked.graph : TF_NewGraph();
  TF_SessionOptions *options = TF_NewSessionOptions();
  TF_Session *session =
      TF_LoadSessionFromSavedModel(options, asked.run_options, asked.folder ? asked.folder : "m",
                                   tags, tag_count, graph, asked.meta_graph_def, status);
  for (size_t position = 0; TF_GraphNextOperation(graph, &position);) node_count++;
  if (report("%s, with %d nodes afterwards", label, node_count)) {
    fetch(graph, session, "y");
    fetch(graph, session, "asset/read");
    TF_DeleteSession(session, status);
  }
  TF_DeleteSessionOptions(options);
  if (!asked.graph) TF_DeleteGraph(graph);
}

static void write_model(const char *rest) { files_write_saved_model("m", weights, 2, rest); }

static void vary_startup(void) {
  static const struct {
    const char *label, *rest;
  } rows[] = {
      {"no saver and no init op", ""},
      {"an init op without assets", MODEL_SAVER MODEL_INIT("init")},
      {"an init op that is named as a tensor", MODEL_ASSET MODEL_INIT("init:0")},
      {"a main op", MODEL_ASSET NODES("saved_model_main_op", "'init'")},
      {"a legacy init op", MODEL_ASSET NODES("legacy_init_op", "'init'")},
      {"a main op before a legacy one",
       NODES("legacy_init_op", "'absent'") NODES("saved_model_main_op", "'init'")},
      {"a signature before a main op", MODEL_INIT("init") NODES("saved_model_main_op", "'absent'")},
      {"two main ops", NODES("saved_model_main_op", "'init', 'init'")},
      {"no main op in its collection", NODES("saved_model_main_op", "")},
      {"an init signature without its output", "signature_def { key: '__saved_model_init_op' }"},
      {"an asset in a collection",
       MODEL_INIT("init")
           COLLECTION("saved_model_assets",
                      "any_list { value { [type.googleapis.com/tensorflow.AssetFileDef] {"
                      "  tensor_info { name: 'path:0' } filename: 'words.txt' } } }")},
      {"an init op that is not there", MODEL_INIT("absent")},
      {"an asset's tensor that is not there",
       MODEL_INIT("init") "asset_file_def { tensor_info { name: 'no:0' } filename: 'words.txt' }"},
      {"a restore op that is not there",
       "saver_def { filename_tensor_name: 'file:0' restore_op_name: 'absent' }"},
  };
  for (int i = 0; i < COUNT(rows); i++) {
    write_model(rows[i].rest);
    load(rows[i].label, (request){0});
  }
}

static void print_signatures(wire_span meta_graph) {
  for (wire_field entry; wire_find(&meta_graph, 5, &entry);) {
    if (!wire_equals(wire_child(entry.bytes, 1), "serving_default")) continue;
    wire_span signature = wire_child(entry.bytes, 2), method = wire_child(signature, 3);
    wire_span input = wire_child(wire_child(signature, 1), 2), name = wire_child(input, 1);
    wire_span size = wire_child(input, 3);
    wire_field dtype = {0};
    wire_find(&input, 2, &dtype);
    say("  method %.*s takes %.*s of dtype %d", (int)method.size, method.data, (int)name.size,
        name.data, (int)dtype.value);
    print_proto("  shape", PROTO_TENSOR_SHAPE, size.data, size.size);
  }
}

/* The MetaGraphDef that comes out makes the binary form of the model. */
static void load_as_binary(void) {
  write_model(MODEL_WHOLE);
  TF_Buffer *meta = TF_NewBuffer();
  load("the text form", (request){.meta_graph_def = meta});
  print_signatures((wire_span){meta->data, meta->length});
  wire_writer header = {0};
  wire_put_header(&header, 2, meta->length);
  char *file = malloc(header.size + meta->length);
  memcpy(mempcpy(file, header.data, header.size), meta->data, meta->length);
  files_write("m/saved_model.pb", file, header.size + meta->length);
  write_model("");
  load("the binary form, which comes first", (request){0});
  files_cut("m/saved_model.pb", -5);
  load("a cut-off saved_model.pb", (request){0});
  rename("m/saved_model.pb", "m/saved_model.cpb");
  remove("m/saved_model.pbtxt");
  load("a chunked model", (request){0});
  remove("m/saved_model.cpb");
  free(file);
  TF_DeleteBuffer(meta);
}

static void vary_arguments(void) {
  write_model(MODEL_WHOLE);
  load("tags in another order, and twice", (request){.tags = {"cpu", "serve", "cpu"}});
  load("the other graph", (request){.tags = {"train"}});
  load("too few tags", (request){.tags = {"serve"}});
  load("too many tags", (request){.tags = {"serve", "cpu", "train"}});
  load("tags in one string", (request){.tags = {"serve,cpu"}});
  load("no tags", (request){.tags = {""}});
  load("a folder with a slash", (request){.folder = "m/"});
  load("no such folder", (request){.folder = "absent"});
  load("a folder without a model", (request){.folder = "m/assets"});
  load("a file for the folder", (request){.folder = "m/saved_model.pbtxt"});
  load("run options", (request){.run_options = &(TF_Buffer){"\x10\xe0\xd4\x03", 4, NULL}});
  load("broken run options", (request){.run_options = &(TF_Buffer){"\xff", 1, NULL}});
  TF_Graph *graph = TF_NewGraph();
  load("a new graph", (request){.graph = graph});
  load("that graph again", (request){.graph = graph});
  TF_DeleteGraph(graph);
}

static void damage_checkpoint(void) {
  const char *shard = "m/variables/variables.data-00000-of-00001";
  TF_Graph *graph = TF_NewGraph();
  remove(shard);
  load("a missing shard", (request){.graph = graph});
  write_model(MODEL_WHOLE);
  files_cut(shard, 5);
  load("a cut-off shard", (request){.graph = graph});
  write_model(MODEL_WHOLE);
  files_flip_bit(shard, 5);
  load("a corrupt shard", (request){.graph = graph});
  files_write_checkpoint("m/variables/variables",
                         (stored_tensor[]){{"v", TF_FLOAT, 1, {2}, .data = weights}, {0}},
                         (stored_format){0});
  load("another model's checkpoint", (request){.graph = graph});
  files_cut("m/variables/variables.index", 60);
  load("a cut-off index", (request){.graph = graph});
  remove("m/variables/variables.index");
  load("no checkpoint, in a graph that all those left empty", (request){.graph = graph});
  TF_DeleteGraph(graph);
}

void transcript(void) {
  files_enter_scratch_folder();
  vary_startup();
  load_as_binary();
  vary_arguments();
  damage_checkpoint();
}
