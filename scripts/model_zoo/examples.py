"""Examples: inputs for a SavedModel's serving signature, and what TensorFlow makes of them.

Example N of the model at PATH is PATH.examples/N/inputs/KEY.npy and PATH.examples/N/outputs/KEY.npy
for each key of the signature.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from model_zoo.recipe import Tensors

v1 = tf.compat.v1


class ServedModel:
    """A SavedModel in a session, as the C API loads it.

    Grappler is off, so the outputs are those of the graph as it is written. Its rewrites are not
    all exact: those for oneDNN move a frozen DistilBERT's output by several percent. The comparison
    runs libtensorflow with the others on, which shows that rounding alone stays in the tolerance.
    """

    def __init__(self, path: Path) -> None:
        config = v1.ConfigProto()
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        self.path = path
        self.session = v1.Session(graph=tf.Graph(), config=config)
        with self.session.graph.as_default():
            meta_graph = v1.saved_model.load(self.session, ["serve"], str(path))
        self.signature = meta_graph.signature_def["serving_default"]

    def key(self, name: str) -> str:
        """The signature's key for an input. Exporters make up their own for a model's only one."""
        keys: list[str] = list(self.signature.inputs)
        return keys[0] if len(keys) == 1 else name

    def spec(self, name: str) -> tf.TensorSpec:
        info = self.signature.inputs[self.key(name)]
        return tf.TensorSpec(info.tensor_shape, info.dtype, self.key(name))

    def run(self, inputs: Tensors) -> Tensors:
        feeds = {self.signature.inputs[self.key(name)].name: inputs[name] for name in inputs}
        fetches = {key: info.name for key, info in self.signature.outputs.items()}
        return dict(self.session.run(fetches, feeds))

    def write_examples(self, batches: Sequence[Tensors]) -> None:
        for number, inputs in enumerate(batches):
            keyed = {self.key(name): value for name, value in inputs.items()}
            for side, tensors in (("inputs", keyed), ("outputs", self.run(inputs))):
                folder = Path(f"{self.path}.examples", str(number), side)
                folder.mkdir(parents=True)
                for key, value in tensors.items():
                    np.save(folder / f"{key}.npy", np.asarray(value, order="C"))

    def least_change(self, inputs: Tensors, others: Tensors) -> float:
        """How far other inputs move the output that they move least, over its largest element."""
        first, second = self.run(inputs), self.run(others)
        return float(np.min([abs(first[k] - second[k]).max() / abs(first[k]).max() for k in first]))
