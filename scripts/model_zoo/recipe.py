"""What the exporter must know of a model, and the seeded inputs and weights that models share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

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


@dataclass(frozen=True)
class Recipe:
    """A model with its weights set."""

    save: Callable[[Path], None]
    """Writes the SavedModel, in the way that the model's users do."""
    call: Callable[[dict[str, Any]], dict[str, Any]]
    """Computes what the serving signature does, for freezing."""
    weights: Sequence[Any]
    inputs: Inputs | None
    """None for a model that is only to be checked."""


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
