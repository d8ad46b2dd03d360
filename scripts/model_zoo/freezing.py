"""A model's frozen twin, and the memory that the model needs at least."""

import itertools

import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from model_zoo.recipe import Recipe, Tensors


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


def weight_bytes(model: Recipe) -> int:
    return sum(weight.numpy().nbytes for weight in model.weights)


def activation_bytes(model: Recipe, inputs: Tensors) -> int | None:
    """The most that is alive at once of the inputs and of the tensors that are computed from them.

    The ops run one at a time in the order in which the model calls them, none is fused or works in
    place, and a tensor dies after its last reader. None if a size is not known before the run.
    """
    specs = {name: tf.TensorSpec(value.shape, value.dtype) for name, value in inputs.items()}
    graph = tf.function(model.call).get_concrete_function(specs).graph
    steps = {op.name: step for step, op in enumerate(graph.get_operations())}
    changes = [0] * (len(steps) + 1)
    activations = {tensor.op.name for tensor in graph.inputs[: len(specs)]}
    for op in graph.get_operations():
        if op.name not in activations and activations.isdisjoint(x.op.name for x in op.inputs):
            continue
        activations.add(op.name)
        for tensor in op.outputs:
            readers = [steps[reader.name] for reader in tensor.consumers()]
            if not readers:
                continue
            if tensor.dtype == tf.variant or not tensor.shape.is_fully_defined():
                return None
            size = tensor.shape.num_elements() * tensor.dtype.size
            changes[steps[op.name]] += size
            changes[max(readers) + 1] -= size
    return max(itertools.accumulate(changes))
