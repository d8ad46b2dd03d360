"""Passes graphs, functions and arrays between TensorFlow, NumPy and opyard.

What TensorFlow traces must import into opyard with the same shapes. What opyard then exports, as a
graph and as a function, must import into TensorFlow and compute the same. `opyard run` must too.
"""

import ctypes
import subprocess
import sys
import tempfile
from ctypes import c_int, c_int64, c_void_p
from pathlib import Path

import ml_dtypes
import numpy as np
import tensorflow as tf
from c_api import Buffer, call, checked, output_of, serialize
from tensorflow.core.framework import function_pb2
from tensorflow.python.eager import context, execute

v1 = tf.compat.v1
OPYARD = sys.argv[2]
random = np.random.default_rng(0)


def shape_of(graph, tensor):
    output = output_of(graph, tensor.op.name, tensor.value_index)
    rank = checked("TF_GraphGetTensorNumDims", graph, output, result=c_int)
    dims = (c_int64 * max(rank, 0))()
    checked("TF_GraphGetTensorShape", graph, output, dims, rank)
    return None if rank < 0 else [None if size < 0 else size for size in dims]


# Each takes images of [?, 8, 8, 3].

FILTER = random.normal(size=(3, 3, 3, 16)).astype(np.float32)
WEIGHTS = random.normal(size=(256, 40)).astype(np.float32)


def network(x):
    pooled = tf.nn.max_pool2d(tf.nn.relu(tf.nn.conv2d(x, FILTER, 1, "SAME")), 2, 2, "VALID")
    sizes = tf.shape(pooled)
    flat = tf.reshape(pooled, [sizes[0], sizes[1] * sizes[2] * sizes[3]])
    left, right = tf.split(flat @ WEIGHTS, 2, axis=1)
    return tf.tanh(left / 50) + right


def nested(x):
    return tf.function(lambda y: tf.function(network)(y) + 1)(x * 2)


def control_flow(x):
    _, grown = tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, y * 1.5), (0, x))
    return tf.cond(tf.reduce_sum(grown) > 0, lambda: grown + 1, lambda: -grown)


def run_in_tensorflow(graph_def, value):
    with tf.Graph().as_default() as graph, v1.Session() as session:
        tf.import_graph_def(graph_def, name="")
        return graph, session.run("Identity:0", {"x:0": value})


def run_command(folder, graph_def, value):
    (folder / "model.pb").write_bytes(graph_def.SerializeToString())
    np.save(folder / "x.npy", value)
    command = [OPYARD, "run", "model.pb", "--input", "x=x.npy", "--output", "Identity=y.npy"]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return np.load(folder / "y.npy")


def run_as_function(graph, name, value):
    ends = [ctypes.byref(output_of(graph, end)) for end in ("x", "Identity")]
    made = checked(
        "TF_GraphToFunction",
        graph,
        name.encode(),
        0,
        -1,
        None,
        1,
        ends[0],
        1,
        ends[1],
        None,
        None,
        None,
    )
    exported = serialize("TF_FunctionToFunctionDef", made)
    context.context().add_function_def(function_pb2.FunctionDef.FromString(exported))
    return execute.execute(name, 1, [tf.constant(value)], (), context.context())[0]


def trace(function, shape, dtype):
    spec = tf.TensorSpec(shape, dtype, name="x")
    return tf.function(function, autograph=False).get_concrete_function(spec)


def exchange(folder, function):
    traced = trace(function, (None, 8, 8, 3), tf.float32)
    original = traced.graph.as_graph_def()
    value = random.normal(size=(2, 8, 8, 3)).astype(np.float32)
    theirs, expected = run_in_tensorflow(original, value)

    graph, data = call("TF_NewGraph"), original.SerializeToString()
    buffer = Buffer(ctypes.cast(data, c_void_p), len(data))
    checked(
        "TF_GraphImportGraphDef", graph, ctypes.byref(buffer), call("TF_NewImportGraphDefOptions")
    )
    tensors = [tensor for op in theirs.get_operations() for tensor in op.outputs]
    for tensor in tensors:
        known = None if tensor.shape.rank is None else tensor.shape.as_list()
        assert shape_of(graph, tensor) == known, (tensor, shape_of(graph, tensor))

    exported = v1.GraphDef.FromString(serialize("TF_GraphToGraphDef", graph))
    np.testing.assert_array_equal(run_in_tensorflow(exported, value)[1], expected)
    traced(value)  # which gives the eager context the functions that the body calls
    close = {"rtol": 1e-4, "atol": 1e-3}
    np.testing.assert_allclose(run_as_function(graph, function.__name__, value), expected, **close)
    np.testing.assert_allclose(run_command(folder, original, value), expected, **close)
    print(f"{function.__name__}: {len(tensors)} shapes and three results agree")


def arrays(folder):
    base = random.uniform(0, 100, (2, 3, 4))
    numbers = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]
    values = [base.astype(code) for code in numbers]
    values += [base.astype(">f8"), (base * (1 + 2j)).astype(">c8").T, base.astype("f4").T]
    values += [np.float32(7), np.zeros((0, 3), "i4"), base.astype(ml_dtypes.bfloat16)]
    values += [np.array([b"a\0b", b""]), np.array([["é", "日本"], ["", "x"]]).astype(">U2").T]
    for value in values:
        expected = np.char.encode(value, "utf-8") if value.dtype.kind == "U" else value
        dtype = tf.string if expected.dtype.kind == "S" else tf.as_dtype(value.dtype.type)
        result = run_command(folder, trace(lambda x: x, None, dtype).graph.as_graph_def(), value)
        np.testing.assert_array_equal(
            result.view(value.dtype) if dtype == tf.bfloat16 else result, expected
        )
        assert result.shape == value.shape
    print(f"{len(values)} of NumPy's arrays come back unchanged")


with tempfile.TemporaryDirectory() as scratch:
    for model in (network, nested, control_flow):
        exchange(Path(scratch), model)
    arrays(Path(scratch))
