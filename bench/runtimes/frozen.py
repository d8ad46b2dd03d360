"""A frozen model from scripts/make-models, with an example at one batch size."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

Array: TypeAlias = npt.NDArray[Any]
Run: TypeAlias = Callable[[], Sequence[Array]]
"""Runs the example, and gives the outputs in the order of `Frozen.outputs`."""

THREADS = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Frozen:
    path: Path
    inputs: dict[str, Array]
    outputs: dict[str, Array]
    """TensorFlow's. Both are by the names of nodes."""

    @staticmethod
    def read(folder: Path, name: str, batch: int) -> "Frozen":
        def side(which: str) -> dict[str, Array]:
            files = sorted((folder / f"{name}.examples/0" / which).glob("*.npy"))
            return {file.stem: np.concatenate([np.load(file)] * batch) for file in files}

        return Frozen(folder / f"{name}.pb", side("inputs"), side("outputs"))

    def graph_def(self) -> Any:  # noqa: ANN401 - TensorFlow has no type annotations
        """The placeholders get the example's shapes, since each runtime is fastest with those."""
        import tensorflow as tf  # the timed process does without it

        graph_def = tf.compat.v1.GraphDef.FromString(self.path.read_bytes())
        for node in graph_def.node:
            if node.name in self.inputs:
                shape = tf.TensorShape(self.inputs[node.name].shape)
                node.attr["shape"].shape.CopyFrom(shape.as_proto())
        return graph_def
