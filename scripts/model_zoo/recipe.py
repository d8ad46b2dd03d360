"""What the exporter must know of a model, and the seeded inputs and weights that models share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import keras
import numpy as np
import numpy.typing as npt

Array: TypeAlias = npt.NDArray[Any]
Tensors: TypeAlias = dict[str, Array]
"""By name."""
Model: TypeAlias = Any
"""Of Keras 3, or of the Keras 2 that Hugging Face builds on."""
Random: TypeAlias = np.random.Generator
Inputs: TypeAlias = Callable[[Random, int, int], Tensors]
"""Makes a batch of a size and, if the model takes sequences of any length, of a length."""

CALIBRATION_BATCH = 8
TRAINED = "trained"
"""The folder in which a model that trains saves its variables, as those of a SavedModel."""


@dataclass(frozen=True)
class Step:
    """A call of a signature."""

    inputs: Tensors
    signature: str = "serving_default"


@dataclass(frozen=True)
class Recipe:
    """A model with its weights set. Its examples come from `inputs`, or else are its `steps`."""

    save: Callable[[Path], None]
    """Writes the SavedModel, in the way that the model's users do."""
    inputs: Inputs | None = None
    steps: Sequence[Step] = ()
    has_state: bool = False
    """Whether a step's outputs depend on the steps before it."""
    after_saving: Step | None = None
    """The example of the model that the steps leave in the folder TRAINED."""
    call: Callable[[dict[str, Any]], dict[str, Any]] | None = None
    """Computes what the serving signature does, if the model can be frozen."""


def start_keras_afresh() -> None:
    """Otherwise names and weights would depend on the models that were made before."""
    keras.utils.clear_session()
    keras.utils.set_random_seed(0)


def strings(items: Iterable[str | bytes]) -> Array:
    return np.array([item.encode() if isinstance(item, str) else item for item in items], object)


def sentences(random: Random, count: int, length: int, vocabulary: int) -> Array:
    """Words from word0 up, some with capitals and punctuation. Lengths differ."""
    forms = ["word{}", "word{}", "Word{},", "WORD{}!"]
    return strings(
        " ".join(
            random.choice(forms).format(random.integers(vocabulary))
            for _ in range(length - row % 3)
        )
        for row in range(count)
    )


def tokens(random: Random, batch: int, length: int, vocabulary: int) -> Array:
    """Each row is two tokens shorter than the one before, and is padded with zeros."""
    is_token = np.arange(length) < length - 2 * np.arange(batch)[:, None]
    return (random.integers(1, vocabulary, (batch, length)) * is_token).astype(np.int32)


def images(random: Random, batch: int, side: int) -> Array:
    """Coloured blocks in NHWC, from 0 to 255. Pure noise would look the same once it is pooled."""
    blocks = random.uniform(0, 192, (batch, 4, 4, 3)).repeat(side // 4, 1).repeat(side // 4, 2)
    return (blocks + random.uniform(0, 63, blocks.shape)).astype(np.float32)


def vary_constant_weights(weights: Iterable[Any], random: Random) -> None:
    """Offsets start as zeros and scales as ones, which a runtime could drop unnoticed."""
    for weight in weights:
        value = weight.numpy()
        if not value.any():
            weight.assign(random.normal(0.0, 0.1, value.shape).astype(value.dtype))
        elif value.min() == value.max():
            weight.assign(random.uniform(0.5, 1.0, value.shape).astype(value.dtype))


def calibrate(model: Model, inputs: Array | Tensors) -> None:
    """Gives each batch normalization the statistics of its input, as training would.

    Without that, a deep network's activations vanish or explode, and every input gives one output.
    """
    norms = [layer for layer in model._flatten_layers() if hasattr(layer, "moving_mean")]
    for norm in norms:
        norm.momentum = 0.0
    if norms:
        model(inputs, training=True)
