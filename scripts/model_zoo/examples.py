"""Examples: inputs for a SavedModel's signature, and what TensorFlow makes of them.

Example N of the model at PATH is PATH.examples/N/inputs/KEY.npy and PATH.examples/N/outputs/KEY.npy
for each key of the signature, whose name is in PATH.examples/N/signature. If there is a file
PATH.examples/has_state, the examples hold only for a fresh session that runs each once, in order.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from model_zoo.recipe import Array, Step, Tensors

v1 = tf.compat.v1


def storable(value: Array | bytes) -> Array:
    """NumPy drops the NULs at a string's end, so each is stored with its size."""
    array = np.asarray(value, object if isinstance(value, bytes) else None, order="C")
    if array.dtype != object:
        return array
    layout = [("size", "<u4"), ("bytes", f"S{max(map(len, array.flat), default=0) or 1}")]
    return np.array([(len(item), item) for item in array.flat], layout).reshape(array.shape)


def change(first: Array, second: Array) -> float:
    """The largest difference over the largest element; 1 for unequal shapes or integers."""
    if first.shape != second.shape or first.dtype.kind != "f":
        return float(not np.array_equal(first, second))
    return float(abs(first - second).max() / abs(first).max())


class ServedModel:
    """A SavedModel in a session, as the C API loads it.

    Grappler is off, so the outputs are those of the graph as it is written. Its rewrites are not
    all exact: those for oneDNN move a frozen DistilBERT's output by several percent. The comparison
    runs libtensorflow with the others on, which shows that rounding alone stays in the tolerance.
    """

    def __init__(self, path: Path) -> None:
        config = v1.ConfigProto()
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        self.session = v1.Session(graph=tf.Graph(), config=config)
        with self.session.graph.as_default():
            meta_graph = v1.saved_model.load(self.session, ["serve"], str(path))
        self.signatures = meta_graph.signature_def

    def key(self, name: str, signature: str = "serving_default") -> str:
        """The signature's key for an input. Exporters make up their own for a model's only one."""
        keys: list[str] = list(self.signatures[signature].inputs)
        return keys[0] if len(keys) == 1 else name

    def spec(self, name: str) -> tf.TensorSpec:
        info = self.signatures["serving_default"].inputs[self.key(name)]
        return tf.TensorSpec(info.tensor_shape, info.dtype, self.key(name))

    def keyed(self, step: Step) -> Tensors:
        return {self.key(name, step.signature): value for name, value in step.inputs.items()}

    def run(self, step: Step) -> Tensors:
        signature = self.signatures[step.signature]
        feeds = {signature.inputs[key].name: value for key, value in self.keyed(step).items()}
        fetches = {key: info.name for key, info in signature.outputs.items()}
        return dict(self.session.run(fetches, feeds))

    def write_examples(self, steps: Sequence[Step], examples: Path) -> None:
        for number, step in enumerate(steps):
            for side, tensors in (("inputs", self.keyed(step)), ("outputs", self.run(step))):
                folder = examples / str(number) / side
                folder.mkdir(parents=True)
                for key, value in tensors.items():
                    np.save(folder / f"{key}.npy", storable(value))
            (examples / str(number) / "signature").write_text(step.signature, encoding="utf-8")

    def least_change(self, inputs: Tensors, others: Tensors) -> float:
        """How far other inputs move the output that they move least."""
        first, second = self.run(Step(inputs)), self.run(Step(others))
        return float(np.min([change(first[key], second[key]) for key in first]))
