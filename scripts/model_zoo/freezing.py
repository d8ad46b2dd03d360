"""A model's frozen twin."""

import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from model_zoo.recipe import Recipe


def frozen_graph(model: Recipe, specs: dict[str, tf.TensorSpec]) -> bytes:
    """A GraphDef with constants for variables and no calls. Its placeholders are named as `specs`
    name them, and the nodes of its results by the keys of the signature."""
    traced = tf.function(model.call).get_concrete_function(specs)
    frozen = convert_variables_to_constants_v2(traced, lower_control_flow=False)
    results = zip(frozen.outputs, sorted(traced.structured_outputs), strict=True)
    keys = {tensor.op.name: key for tensor, key in results}
    graph_def = frozen.graph.as_graph_def()
    for node in graph_def.node:
        node.name = keys.get(node.name, node.name)
    return bytes(graph_def.SerializeToString())
