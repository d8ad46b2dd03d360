/* Shape inference gives each value of a graph as much of its shape as can be known. Some shapes
 * depend on the elements of small tensors, which are evaluated for that, with the CPU's kernels.
 *
 * It serves two ends. A TF_Graph and a check want all that a model says of itself, as TensorFlow
 * does. The passes want only what is certain, since they change the program on its strength: a
 * variable can be assigned a value of another shape than it was declared with. */
#ifndef OPYARD_GRAPH_SHAPES_SHAPES_H
#define OPYARD_GRAPH_SHAPES_SHAPES_H

#include "attrs/rules.h"
#include "graph/graph.h"
#include "runtime/plan/plan.h"

/* The most elements of a tensor that shapes can depend on: the paddings for the highest rank. */
enum { SHAPES_SMALL_TENSOR = 2 * SHAPE_MAX_RANK };

typedef enum shape_trust {
  SHAPES_AS_DECLARED, /* by placeholders, variables, "_output_shapes" and users' shape functions */
  SHAPES_IF_CERTAIN,
} shape_trust;

/* shapes.c */

/* Infers a node's shapes from those of its inputs.
 * Errors: TF_INVALID_ARGUMENT or another of the op's if they do not fit; TF_RESOURCE_EXHAUSTED. */
TF_Code graph_infer_node(graph *owner, graph_node *node, shape_trust trust, TF_Status *status);

/* The same for every node, in order. Shapes that do not fit stay unknown and, where declarations
 * are trusted, become the node's defect. */
TF_Code graph_infer_shapes(graph *owner, shape_trust trust, TF_Status *status);

/* Makes a value's shape the better known of the two. TF_INVALID_ARGUMENT if they differ. */
TF_Code graph_refine_shape(graph *owner, graph_value *value, shape with, TF_Status *status);
/* The same with what a caller says of a feed, whose dtype must agree too unless one is unknown. */
TF_Code graph_refine_feed(graph *owner, graph_value *fed, const TF_ShapeAndType *item,
                          TF_Status *status);

/* Whether it is a call whose outputs take their shapes from its function. */
bool graph_infers_through(const graph_node *call);

/* What an inlined call's output stands for; any other value itself. */
graph_value *graph_through_calls(graph_value *value);

/* evaluate.c */

/* Whether its outputs depend on nothing but its inputs and attributes. */
bool graph_is_pure(const graph_node *node);

/* Sets the constants of a pure node's outputs from those of its inputs. Without `settings`, its
 * kernel has one thread.
 * Errors: the kernel's; TF_UNIMPLEMENTED if that is a user's, unless `runs_any_kernel`. */
TF_Code graph_evaluate_node(graph_node *node, const plan_settings *settings, bool runs_any_kernel,
                            TF_Status *status);

/* Creates the kernel of a pure node that is placed on a CPU, and whose signature has all its
 * attributes. Errors: the kernel's, which may refuse attributes that shape inference accepts. */
TF_Code graph_try_kernel(const graph_node *node, TF_Status *status);

/* The value of a small tensor that depends on constants and known shapes alone, or NULL. The graph
 * keeps it. Errors: TF_RESOURCE_EXHAUSTED. */
TF_Code graph_evaluate_small(graph_value *value, const TF_Tensor **out, TF_Status *status);

/* Initializes an unset tensor with a value of any size, or leaves it unset if that depends on a
 * placeholder or on state. Errors: those of the kernels. */
TF_Code graph_evaluate(graph_value *value, const plan_settings *settings, TF_Tensor *out,
                       TF_Status *status);

/* Drops what has been evaluated, for when a node has changed. */
void graph_forget_values(graph *owner);

/* sizes.c. In these vectors a negative number is unknown, as may be the length. */

TF_Code graph_evaluate_sizes(graph_value *vector, shape_buffer *out, TF_Status *status);
/* For a StridedSlice of a Shape. */
TF_Code graph_evaluate_slice_of_shape(const graph_node *slice, shape_buffer *out,
                                      TF_Status *status);

/* handles.c. What a resource or a variant holds is described by a serialized HandleData. */

/* Empty if nothing is known. */
proto_reader graph_handle_of(const graph *owner, const graph_value *value);
/* Copies the bytes. */
TF_Code graph_set_handle(graph *owner, graph_value *value, proto_reader handle, TF_Status *status);
/* Describes a variable, passes a description on, or gives a read its shape. */
TF_Code graph_infer_handles(graph *owner, graph_node *node, TF_Status *status);

size_t graph_handle_count(const graph *owner);
void graph_handles_truncate(graph *owner, size_t kept);

#endif
