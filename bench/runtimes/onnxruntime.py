"""ONNX Runtime, on what tf2onnx writes."""

import functools
from pathlib import Path

import onnxruntime

from runtimes.frozen import THREADS, Frozen, Run

SUFFIX = ".onnx"


def convert(model: Frozen, to: Path) -> None:
    import tensorflow as tf
    import tf2onnx

    # tf2onnx lacks Erfc, which becomes 1 - Erf.
    graph_def = model.graph_def()
    for node in [node for node in graph_def.node if node.op == "Erfc"]:
        erf = graph_def.node.add(name=f"{node.name}/erf", op="Erf", input=node.input)
        erf.attr["T"].CopyFrom(node.attr["T"])
        one = graph_def.node.add(name=f"{node.name}/one", op="Const")
        one.attr["dtype"].CopyFrom(node.attr["T"])
        one.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(1, node.attr["T"].type))
        node.op, node.input[:] = "Sub", [one.name, erf.name]
    tf2onnx.convert.from_graph_def(
        graph_def,
        input_names=[f"{name}:0" for name in model.inputs],
        output_names=[f"{name}:0" for name in model.outputs],
        opset=18,
        output_path=str(to),
    )


def load(path: Path, model: Frozen) -> Run:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    feeds = {f"{name}:0": value for name, value in model.inputs.items()}
    return functools.partial(session.run, [f"{name}:0" for name in model.outputs], feeds)
