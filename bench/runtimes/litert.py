"""LiteRT with XNNPACK, on what TensorFlow's converter writes."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from ai_edge_litert.interpreter import Interpreter

from runtimes.frozen import THREADS, Array, Frozen, Run

SUFFIX = ".tflite"


def convert(model: Frozen, to: Path) -> None:
    import tensorflow as tf

    with tempfile.NamedTemporaryFile(suffix=".pb", dir=to.parent) as file:
        Path(file.name).write_bytes(model.graph_def().SerializeToString())
        converter = tf.compat.v1.lite.TFLiteConverter.from_frozen_graph(
            file.name, list(model.inputs), list(model.outputs)
        )
    to.write_bytes(converter.convert())


def load(path: Path, model: Frozen) -> Run:
    interpreter = Interpreter(str(path), num_threads=THREADS)
    interpreter.allocate_tensors()
    inputs = [
        (port["index"], model.inputs[port["name"]]) for port in interpreter.get_input_details()
    ]
    outputs = [port["index"] for port in interpreter.get_output_details()]

    def run() -> Sequence[Array]:
        for index, value in inputs:
            interpreter.set_tensor(index, value)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    return run
