/* TF_GraphProperties. It imports an item's GraphDef anew and believes what that declares, as
 * TensorFlow does. So nothing that it infers can reach the program. */
#include "graph/api/graph.h"
#include "graph/constant.h"
#include "graph/grappler/item.h"
#include "graph/import/importer.h"
#include "graph/node_writer.h"
#include "graph/shapes/shapes.h"
#include "proto/tensor.h"
#include "proto/text_wire.h"

/* Field numbers of OpInfo.TensorProperties. */
enum { DTYPE = 1, SHAPE = 2, VALUE = 3 };

typedef enum side { INPUTS, OUTPUTS } side;

struct TF_GraphProperties {
  const TF_GrapplerItem *item;
  graph graph;
  importer nodes;
  bool is_inferred;
  bool has_values[2]; /* by side */
};

static void start(TF_GraphProperties *self) {
  const graph *shown = &self->item->compiler->graph;
  graph_init(&self->graph, shown->registry);
  self->graph.producer_version = shown->producer_version;
  self->graph.library.fallback = shown->library.fallback;
  self->nodes = (importer){.graph = &self->graph, .scope = &self->graph.outermost};
  self->is_inferred = false;
}

static void end(TF_GraphProperties *self) {
  importer_destroy(&self->nodes);
  graph_destroy(&self->graph);
}

TF_GraphProperties *TF_NewGraphProperties(const TF_GrapplerItem *item) {
  TF_GraphProperties *self = item ? mem_zeroed(1, sizeof *self) : NULL;
  if (!self) return NULL;
  self->item = item;
  start(self);
  return self;
}

void TF_DeleteGraphProperties(TF_GraphProperties *graph_properties) {
  if (graph_properties) end(graph_properties);
  mem_free(graph_properties);
}

/* Inferring */

/* Shapes that do not fit stay unknown. */
static TF_Code infer(TF_GraphProperties *self, bool trusts_feeds, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(importer_read(&self->nodes, wire_of_text(&self->item->graph_def), status));
  for (size_t i = 0; i < self->nodes.nodes.count; i++) self->nodes.nodes.items[i]->defect = NULL;
  STATUS_RETURN_IF_ERROR(importer_add_all(&self->nodes, status));
  const node_list *sorted = &self->nodes.sorter.sorted;
  for (size_t i = 0; i < sorted->count; i++) {
    graph_node *node = sorted->items[i];
    STATUS_RETURN_IF_ERROR(graph_append(&self->graph, node, status));
    if (!trusts_feeds && item_find(self->item, wire_of_string(node->name))->is_fed) continue;
    TF_Code code = graph_infer_node(&self->graph, node, SHAPES_AS_DECLARED, NULL);
    if (code == TF_RESOURCE_EXHAUSTED) return status_no_memory(status);
    node->cannot_be_evaluated |= code != TF_OK;
  }
  return TF_OK;
}

void TF_InferStatically(TF_GraphProperties *graph_properties, TF_Bool assume_valid_feeds,
                        TF_Bool aggressive_shape_inference UNUSED,
                        TF_Bool include_input_tensor_values, TF_Bool include_output_tensor_values,
                        TF_Status *status) {
  TF_GraphProperties *self = graph_properties;
  if (!status_require(self, "the properties object", status)) return;
  end(self);
  start(self);
  self->has_values[INPUTS] = include_input_tensor_values;
  self->has_values[OUTPUTS] = include_output_tensor_values;
  self->is_inferred = infer(self, assume_valid_feeds, status) == TF_OK;
}

/* Answering */

static void write_value(text *out, graph_value *value) {
  if (graph_has_trait(value->node, OP_IS_CONSTANT)) {
    proto_reader tensor = graph_constant_wire(value->node);
    text_wire_add_field(out, VALUE, tensor.at, wire_length(tensor));
    return;
  }
  const TF_Tensor *small = NULL;
  attr_value bytes = {0};
  if (value->dtype == TF_INT32 || value->dtype == TF_INT64)
    out->failed |= graph_evaluate_small(value, &small, NULL) != TF_OK;
  if (small) out->failed |= proto_tensor_to_attr(small, &bytes, NULL) != TF_OK;
  if (small && !out->failed) text_wire_add_field(out, VALUE, attr_bytes(bytes), attr_length(bytes));
  attr_release(bytes);
}

/* How many tensors the node of that name has on one side. */
static int find_side(const TF_GraphProperties *self, const char *name, side which,
                     graph_node **out) {
  *out = self->is_inferred ? importer_find(&self->nodes, wire_of_string(name)) : NULL;
  return !*out ? 0 : which == INPUTS ? (int)(*out)->input_count : graph_output_count(*out);
}

static void count_side(const TF_GraphProperties *self, const char *name, side which, int *out,
                       TF_Status *status) {
  graph_node *node;
  if (status_require(self && name && out, "the properties object, the name or the result", status))
    *out = find_side(self, name, which, &node);
}

static void describe_side(TF_GraphProperties *self, const char *name, side which,
                          TF_Buffer **buffers, int most, TF_Status *status) {
  if (!status_require(self && name && (buffers || most <= 0),
                      "the properties object, the name or the array", status))
    return;
  graph_node *node;
  for (int i = 0, count = find_side(self, name, which, &node); i < count && i < most; i++) {
    graph_value *value = which == INPUTS ? node->inputs[i] : &node->outputs[i];
    text bytes = {0};
    text_wire_add_int(&bytes, DTYPE, value->dtype);
    node_writer_add_shape(&bytes, SHAPE, value->shape);
    if (self->has_values[which]) write_value(&bytes, value);
    if (export_finish(&bytes, buffers[i], status) != TF_OK) return;
  }
}

void TF_GetInputPropertiesListSize(TF_GraphProperties *graph_properties, const char *name,
                                   int *num_values, TF_Status *status) {
  count_side(graph_properties, name, INPUTS, num_values, status);
}

void TF_GetOutputPropertiesListSize(TF_GraphProperties *graph_properties, const char *name,
                                    int *num_values, TF_Status *status) {
  count_side(graph_properties, name, OUTPUTS, num_values, status);
}

void TF_GetInputPropertiesList(TF_GraphProperties *graph_properties, const char *name,
                               TF_Buffer **properties, int num_values, TF_Status *status) {
  describe_side(graph_properties, name, INPUTS, properties, num_values, status);
}

void TF_GetOutputPropertiesList(TF_GraphProperties *graph_properties, const char *name,
                                TF_Buffer **properties, int num_values, TF_Status *status) {
  describe_side(graph_properties, name, OUTPUTS, properties, num_values, status);
}
