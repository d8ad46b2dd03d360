/* A file's format is told from its contents: .pb and .pbtxt each stand for three messages. */
#include "model/file.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/file.h"
#include "core/mem.h"
#include "core/spelling.h"
#include "model/text_tensor.h"
#include "proto/model.pb-c.h"
#include "proto/text_format.h"
#include "proto/text_lexer.h"
#include "proto/text_model.pb-c.h"

static const ProtobufCMessageDescriptor *const descriptors[] = {
    [MODEL_GRAPH] = &pb__graph_def__descriptor,
    [MODEL_META_GRAPH] = &pb__meta_graph_def__descriptor,
    [MODEL_SAVED_MODEL] = &pb__saved_model__descriptor,
};

static const ProtobufCMessageDescriptor *const text_descriptors[] = {
    [MODEL_GRAPH] = &pb_text__graph_def__descriptor,
    [MODEL_META_GRAPH] = &pb_text__meta_graph_def__descriptor,
    [MODEL_SAVED_MODEL] = &pb_text__saved_model__descriptor,
};

/* Telling the format */

/* Where a node has its op, a MetaInfoDef has a list of ops, which starts with a line feed. */
static bool starts_with_node(proto_reader graph) {
  proto_reader node;
  if (!wire_next(&graph, WIRE_GRAPH_NODE, &node)) return false;
  proto_reader op = wire_get(node, WIRE_NODE_OP);
  return op.at < op.end && *op.at != '\n';
}

static bool find_binary_format(proto_reader bytes, model_format *out) {
  for (*out = MODEL_GRAPH; !starts_with_node(bytes); ++*out) {
    proto_reader outer = bytes;
    if (*out == MODEL_SAVED_MODEL || !wire_next(&outer, WIRE_META_GRAPH, &bytes)) return false;
  }
  return true;
}

/* Fails if a control character near the start shows that this is no text. */
static TF_Code require_text(proto_reader bytes, TF_Status *status) {
  enum { SAMPLE = 1024 };
  size_t length = wire_length(bytes) < SAMPLE ? wire_length(bytes) : SAMPLE;
  lexer input = lexer_start(wire_chars(bytes), length);
  /* The parser has better words for UTF-16, and for what starts with a field's name. */
  if (wire_take(&bytes, "\xff\xfe") || wire_take(&bytes, "\xfe\xff") ||
      (input.token.kind == LEXER_NAME && input.token.length >= strlen("node")))
    return TF_OK;
  for (; input.token.kind != LEXER_END; lexer_next(&input)) {
    if (input.token.kind != LEXER_SYMBOL || (unsigned char)*input.token.start >= ' ') continue;
    lexer_position place = lexer_locate(&input, input.token.start);
    return status_invalid(status,
                          "it is cut off or broken, or is no GraphDef, MetaGraphDef or SavedModel. "
                          "As text, it has a control character at line %zu, column %zu",
                          place.line, place.column);
  }
  return TF_OK;
}

/* By the message that has the first field, or the one that it is a misspelling of. */
static model_format find_text_format(proto_reader bytes) {
  lexer_token first = lexer_start(wire_chars(bytes), wire_length(bytes)).token;
  spelling search = spelling_of_bytes(first.start, first.length);
  model_format found = MODEL_GRAPH;
  for (model_format format = 0; format < COUNT_OF(text_descriptors); format++) {
    for (unsigned i = 0; i < text_descriptors[format]->n_fields; i++) {
      const char *name = text_descriptors[format]->fields[i].name;
      spelling_consider(&search, name, strlen(name));
      if (search.closest == name) found = format;
    }
  }
  return found;
}

/* Choosing among a SavedModel's graphs */

/* Whether the two sets are equal. */
static bool has_tags(proto_reader meta_graph, const model_tags *tags) {
  proto_reader info = wire_get(meta_graph, WIRE_META_INFO), tag;
  for (int i = 0; i < tags->count; i++) {
    bool is_there = false;
    for (proto_reader rest = info; !is_there && wire_next(&rest, WIRE_INFO_TAGS, &tag);)
      is_there = wire_spells(tag, tags->names[i]);
    if (!is_there) return false;
  }
  while (wire_next(&info, WIRE_INFO_TAGS, &tag)) {
    int i = 0;
    while (i < tags->count && !wire_spells(tag, tags->names[i])) i++;
    if (i == tags->count) return false;
  }
  return true;
}

/* From "serve,gpu". NULL stays NULL. */
static TF_Code split_tags(const char *list, arena *memory, const model_tags **out,
                          TF_Status *status) {
  *out = NULL;
  if (!list) return TF_OK;
  size_t length = strlen(list);
  char *rest = arena_string(memory, list, length);
  const char **names = (const char **)arena_zeroed(memory, length + 1, sizeof *names);
  model_tags *tags = arena_zeroed(memory, 1, sizeof *tags);
  if (memory->failed) return status_no_memory(status);
  for (tags->names = names; length && rest;) names[tags->count++] = strsep(&rest, ",");
  *out = tags;
  return TF_OK;
}

static TF_Code refuse_tags(proto_reader saved_model, const model_tags *tags, TF_Status *status) {
  enum { MOST_LISTED = 20 };
  text *message = status_begin(status, TF_NOT_FOUND), set = {0};
  for (int i = 0; i < tags->count; i++) text_format(&set, "%s%s", i ? "," : "", tags->names[i]);
  text_format(message, "it has no graph tagged %s. Choose tags from: ", QUOTED(text_string(&set)));
  proto_reader meta_graph, tag;
  for (int i = 0; i < MOST_LISTED && wire_next(&saved_model, WIRE_SAVED_MODEL_GRAPHS, &meta_graph);
       i++) {
    text_clear(&set);
    for (proto_reader info = wire_get(meta_graph, WIRE_META_INFO);
         wire_next(&info, WIRE_INFO_TAGS, &tag);) {
      if (set.length) text_add(&set, ",");
      text_add_bytes(&set, tag.at, wire_length(tag));
    }
    text_format(message, "%s%s", i ? ", " : "", QUOTED(text_string(&set)));
  }
  text_destroy(&set);
  return TF_NOT_FOUND;
}

static TF_Code choose_meta_graph(proto_reader saved_model, const model_tags *tags,
                                 proto_reader *out, TF_Status *status) {
  const model_tags serve = {(const char *[]){"serve"}, 1};
  size_t count = 0;
  *out = wire_of("", 0);
  for (proto_reader rest = saved_model; wire_next(&rest, WIRE_SAVED_MODEL_GRAPHS, out); count++)
    if (has_tags(*out, tags ? tags : &serve)) return TF_OK;
  if (count == 0 || (count == 1 && !tags)) return TF_OK;
  return refuse_tags(saved_model, tags ? tags : &serve, status);
}

/* Reading */

static TF_Code check_size(size_t size, TF_Status *status) {
  if (size <= PROTO_MAX_SIZE) return TF_OK;
  return status_invalid(status, "it is too large: the limit is 2 GB (%zu bytes), as in protobuf",
                        PROTO_MAX_SIZE);
}

/* Turns `*bytes` into a validated message in the wire format. */
static TF_Code to_wire(opyard_model *model, proto_reader *bytes, TF_Status *status) {
  if (wire_length(*bytes) == 0) return status_invalid(status, "it is empty");
  if (find_binary_format(*bytes, &model->format)) {
    TF_Code code = proto_validate(descriptors[model->format], *bytes, status);
    if (code != TF_OK) status_prefix(status, "it is a broken %s: ", opyard_model_format(model));
    return code;
  }
  const char *advice = model_foreign_contents(*bytes);
  if (advice) return status_invalid(status, "%s", advice);
  STATUS_RETURN_IF_ERROR(require_text(*bytes, status));

  text wire = {0};
  model->format = find_text_format(*bytes);
  TF_Code code =
      proto_text_to_checked_wire(text_descriptors[model->format], model_check_text_tensor,
                                 wire_chars(*bytes), wire_length(*bytes), &wire, status);
  text_destroy(&model->owned);
  model->owned = wire;
  *bytes = wire_of_text(&wire);
  return code == TF_OK ? proto_validate(descriptors[model->format], *bytes, status) : code;
}

static TF_Code read_model(opyard_model *model, proto_reader bytes, const model_tags *tags,
                          TF_Status *status) {
  STATUS_RETURN_IF_ERROR(to_wire(model, &bytes, status));
  if (model->format == MODEL_SAVED_MODEL)
    STATUS_RETURN_IF_ERROR(choose_meta_graph(bytes, tags, &bytes, status));
  else if (tags)
    return status_invalid(status, "it is a %s, and only a SavedModel has tags to choose from",
                          opyard_model_format(model));
  model->meta_graph = model->format == MODEL_GRAPH ? wire_of("", 0) : bytes;
  model->graph = bytes = model->format == MODEL_GRAPH ? bytes : wire_get(bytes, WIRE_META_GRAPH);
  proto_reader node;
  if (wire_next(&bytes, WIRE_GRAPH_NODE, &node)) return TF_OK;
  return status_invalid(status,
                        "it has no nodes, so it is no GraphDef, MetaGraphDef or SavedModel");
}

static TF_Code find_saved_model(const char *folder, text *out_path, TF_Status *status) {
  enum { BINARY, TEXT, CHUNKED };
  static const char *const suffixes[] = {[BINARY] = "pb", [TEXT] = "pbtxt", [CHUNKED] = "cpb"};
  for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
    text_clear(out_path);
    text_format(out_path, "%s/saved_model.%s", folder, suffixes[i]);
    if (out_path->failed) return status_no_memory(status);
    /* Reading the file says why it cannot be reached. */
    if (access(out_path->data, F_OK) != 0 && errno != EACCES) continue;
    if (i != CHUNKED) return TF_OK;
    return status_set(status, TF_NOT_FOUND, "cannot use %s: %s", QUOTED(out_path->data),
                      model_foreign_name(out_path->data));
  }
  return status_set(status, TF_NOT_FOUND,
                    "%s is a folder without saved_model.pb or saved_model.pbtxt, so it is no "
                    "SavedModel",
                    QUOTED(folder));
}

static TF_Code read_file(opyard_model *model, const char *path, const model_tags *tags,
                         TF_Status *status) {
  struct stat info;
  TF_Code code = stat(path, &info) == 0 ? check_size((size_t)info.st_size, status) : TF_OK;
  if (code == TF_OK) {
    /* Not mapped: whoever wrote over the file would change the model, or cause SIGBUS. */
    STATUS_RETURN_IF_ERROR(file_read(path, PROTO_MAX_SIZE, &model->owned, status));
    code = read_model(model, wire_of_text(&model->owned), tags, status);
  }
  const char *advice = code == TF_INVALID_ARGUMENT ? model_foreign_name(path) : NULL;
  if (advice) status_format(status, code, "%s", advice);
  if (code != TF_OK) status_prefix(status, "cannot use %s: ", QUOTED(path));
  return code;
}

static TF_Code read_path(opyard_model *model, const char *path, const model_tags *tags,
                         TF_Status *status) {
  TF_Code code = TF_OK;
  text inner = {0};
  struct stat info;
  if (stat(path, &info) == 0 && S_ISDIR(info.st_mode)) {
    STATUS_TRY(find_saved_model(path, &inner, status));
    path = inner.data;
  }
  const char *slash = strrchr(path, '/');
  if (!(model->folder = mem_strdup(slash ? path : "."))) STATUS_TRY(status_no_memory(status));
  while (slash && slash > path && slash[-1] == '/') slash--;
  if (slash) model->folder[slash - path] = '\0';
  code = read_file(model, path, tags, status);
done:
  text_destroy(&inner);
  return code;
}

/* From `path`, or from `bytes` if that is NULL. */
static opyard_model *new_model(const char *path, proto_reader bytes, const char *tag_list,
                               TF_Status *status) {
  arena memory = {0};
  const model_tags *tags;
  opyard_model *model = mem_zeroed(1, sizeof *model);
  TF_Code code = model ? split_tags(tag_list, &memory, &tags, status) : status_no_memory(status);
  if (code == TF_OK)
    code = path ? read_path(model, path, tags, status) : read_model(model, bytes, tags, status);
  arena_destroy(&memory);
  if (code == TF_OK) return model;
  opyard_model_delete(model);
  return NULL;
}

opyard_model *opyard_model_load(const char *path, const char *tags, TF_Status *status) {
  return status_require(path, "path", status) ? new_model(path, wire_of("", 0), tags, status)
                                              : NULL;
}

opyard_model *opyard_model_from_bytes(const void *bytes, size_t length, const char *tags,
                                      TF_Status *status) {
  if (!status_require(bytes, "bytes", status) || check_size(length, status) != TF_OK) return NULL;
  return new_model(NULL, wire_of(bytes, length), tags, status);
}

/* Whether the file of a model that could not be read ends within a MetaGraphDef. */
static bool is_cut_off(const opyard_model *model) {
  proto_reader rest = wire_of_text(&model->owned);
  for (proto_field field; proto_read_field(&rest, &field);) continue;
  return rest.at < rest.end &&
         *rest.at == (WIRE_SAVED_MODEL_GRAPHS << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
}

TF_Code model_load_saved(const char *folder, const model_tags *tags, opyard_model **out,
                         TF_Status *status) {
  *out = NULL;
  struct stat info;
  if (stat(folder, &info) != 0) {
    int error = errno;
    return status_of_file_error(status, error, "cannot load the SavedModel", QUOTED(folder));
  }
  if (!S_ISDIR(info.st_mode))
    return status_set(status, TF_NOT_FOUND,
                      "%s is a file, but a SavedModel is the folder that holds saved_model.pb",
                      QUOTED(folder));
  if (!(*out = mem_zeroed(1, sizeof **out))) return status_no_memory(status);
  TF_Code code = read_path(*out, folder, tags, status);
  if (code == TF_OK) return TF_OK;
  if (code == TF_INVALID_ARGUMENT)
    code = status_recode(status, is_cut_off(*out) ? TF_OUT_OF_RANGE : TF_DATA_LOSS);
  opyard_model_delete(*out);
  *out = NULL;
  return code;
}

void opyard_model_delete(opyard_model *model) {
  if (!model) return;
  text_destroy(&model->owned);
  mem_free(model->folder);
  mem_free(model);
}

const char *opyard_model_format(const opyard_model *model) {
  return model ? descriptors[model->format]->short_name : "";
}

TF_Buffer opyard_model_graph_def(const opyard_model *model) {
  return model ? (TF_Buffer){.data = model->graph.at, .length = wire_length(model->graph)}
               : (TF_Buffer){0};
}
