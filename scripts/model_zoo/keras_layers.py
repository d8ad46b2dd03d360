"""A small model for each of Keras's built-in layers, named layer_NAME.

The layers that augment images are random in a served model too. Dropout and noise are not, so each
of those also has a model training_NAME, in which it runs as it does in training.
"""

import functools
import inspect
import tempfile
from collections.abc import Callable, Sequence

import keras
import numpy as np
from keras import layers

from model_zoo import recipe
from model_zoo.recipe import Array, Random, Recipe, Step

Input = Callable[[Random], Array]

# These are bases of other layers, or wrap a model of another framework.
NOT_FOR_TENSORFLOW = {"Layer", "Wrapper", "FlaxLayer", "JaxLayer", "TorchModuleWrapper"}
WORDS = [f"word{number}" for number in range(1, 8)]


def floats(*shape: int) -> Input:
    return lambda random: random.normal(size=(3, *shape)).astype(np.float32)


def image(random: Random) -> Array:
    return recipe.images(random, 3, 16)


def ids(random: Random) -> Array:
    return random.integers(0, 10, (3, 4), np.int32)


def words(random: Random) -> Array:
    return recipe.strings(f"word{number}" for number in random.integers(0, 10, 12)).reshape(3, 4)


def sentences(random: Random) -> Array:
    return recipe.sentences(random, 3, 6, 10)[:, None]


def reloaded() -> keras.Layer:
    folder = tempfile.TemporaryDirectory()
    keras.Sequential([keras.Input((6,)), layers.Dense(2)]).export(folder.name, verbose=False)
    with folder:
        return layers.TFSMLayer(folder.name)


VECTOR, SERIES, SOUND = floats(6), floats(7, 4), floats(1024)
GRIDS = {"1D": SERIES, "2D": floats(7, 8, 4), "3D": floats(5, 6, 7, 2)}

Case = tuple[Callable[[], keras.Layer], Sequence[Input]]
CASES: dict[str, Case] = {}


def add(names: str, inputs: Sequence[Input], *arguments: object, **options: object) -> None:
    for name in names.split():
        CASES[name] = functools.partial(getattr(layers, name), *arguments, **options), inputs


for rank, grid in GRIDS.items():
    add(f"AdaptiveAveragePooling{rank} AdaptiveMaxPooling{rank}", [grid], 3)
    add(f"AveragePooling{rank} MaxPooling{rank} UpSampling{rank}", [grid], 2)
    add(f"GlobalAveragePooling{rank} GlobalMaxPooling{rank} ZeroPadding{rank}", [grid])
    add(f"Conv{rank} Conv{rank}Transpose", [grid], 3, 3, strides=2, padding="same")
    add(f"ConvLSTM{rank}", [floats(3, *[4] * int(rank[0]), 2)], 2, 2)
    add(f"Cropping{rank}", [grid], 1)
    add(f"SpatialDropout{rank}", [grid], 0.4)
for rank in ("1D", "2D"):
    add(f"DepthwiseConv{rank}", [GRIDS[rank]], 3, dilation_rate=2)
    add(f"SeparableConv{rank}", [GRIDS[rank]], 3, 3)
add("ActivityRegularization ELU Flatten Identity LeakyReLU Masking PReLU ReLU Softmax", [SERIES])
add("BatchNormalization LayerNormalization RMSNormalization UnitNormalization", [SERIES])
add("AlphaDropout Dropout GaussianDropout GaussianNoise", [SERIES], 0.4)
add("Add Average Concatenate Maximum Minimum Multiply Subtract", [SERIES, SERIES])
add("AdditiveAttention Attention", [SERIES, SERIES])
add("Dot", [SERIES, SERIES], 2, normalize=True)
add("MultiHeadAttention", [SERIES, SERIES], 2, 4)
add("GroupQueryAttention", [SERIES, SERIES], 4, 4, 2)
add("Dense GRU LSTM SimpleRNN", [SERIES], 5)
add("Activation", [SERIES], "mish")
add("EinsumDense", [SERIES], "abc,cde->abde", (7, 2, 3), bias_axes="de")
add("GroupNormalization", [SERIES], 2)
add("Lambda", [SERIES], keras.ops.cumsum)
add("Normalization", [SERIES], mean=0.5, variance=2.0)
add("Permute", [SERIES], (2, 1))
add("Reshape", [SERIES], (2, -1))
add("RepeatVector", [VECTOR], 3)
add("Discretization", [VECTOR], [-1.0, 0.0, 0.5])
add("Embedding ReversibleEmbedding", [ids], 10, 4)
add("CategoryEncoding", [ids], 10, "count")
add("IntegerLookup", [ids], vocabulary=[7, 3, 5])
add("Hashing", [words], 7)
add("HashedCrossing", [lambda r: words(r)[:, :1], lambda r: ids(r)[:, :1]], 7)
add("StringLookup", [words], vocabulary=WORDS)
add("TextVectorization", [sentences], vocabulary=WORDS, ngrams=2)
add("MelSpectrogram", [SOUND], 256, 128, num_mel_bins=16)
add("STFTSpectrogram", [floats(1024, 1)], "psd", 128, window=None)  # the others need SciPy
add("CenterCrop RandomCrop Resizing", [image], 9, 11)
add("Rescaling", [image], 1 / 255, -0.5)
add("AugMix AutoContrast ContrastLimitedAdaptiveHistogramEqualization CutMix", [image])
add("Equalization", [image])  # outside training, it leaves no graph at all
add("MixUp RandAugment RandomElasticTransform RandomErasing RandomFlip", [image])
add("RandomGaussianBlur RandomGrayscale RandomInvert RandomPerspective", [image])
add(
    "RandomBrightness RandomColorDegeneration RandomContrast RandomHue RandomRotation", [image], 0.3
)
add("RandomSaturation RandomSharpness RandomZoom", [image], 0.3)
add("RandomShear RandomTranslation Solarization", [image], 0.3, 0.2)
add("RandomColorJitter", [image], brightness_factor=0.2, contrast_factor=0.2, hue_factor=0.2)
add("RandomPosterization", [image], 3)
add("MaxNumBoundingBoxes", [image], 4)
CASES |= {
    "InputLayer": (lambda: keras.Sequential([layers.InputLayer((6,)), layers.ReLU()]), [VECTOR]),
    "Bidirectional": (lambda: layers.Bidirectional(layers.GRU(3)), [SERIES]),
    "GRUCell": (lambda: layers.RNN(layers.GRUCell(3)), [SERIES]),
    "LSTMCell": (lambda: layers.RNN(layers.LSTMCell(3)), [SERIES]),
    "SimpleRNNCell": (lambda: layers.RNN(layers.SimpleRNNCell(3)), [SERIES]),
    "RNN": (lambda: layers.RNN(layers.GRUCell(3), True, go_backwards=True), [SERIES]),
    "StackedRNNCells": (lambda: layers.RNN([layers.GRUCell(3), layers.LSTMCell(2)]), [SERIES]),
    "Pipeline": (lambda: layers.Pipeline([layers.Rescaling(2), layers.CenterCrop(4, 4)]), [image]),
    "SpectralNormalization": (lambda: layers.SpectralNormalization(layers.Dense(3)), [VECTOR]),
    "TimeDistributed": (lambda: layers.TimeDistributed(layers.Dense(3)), [SERIES]),
    "TFSMLayer": (reloaded, [VECTOR]),
}

NOISY = [name for name in CASES if "Dropout" in name or "Noise" in name]
MODELS = [*(f"layer_{name}" for name in CASES), *(f"training_{name}" for name in NOISY)]


def layers_without_models() -> set[str]:
    """Those that a newer Keras has added."""
    kinds = {name: getattr(layers, name) for name in dir(layers)}
    kinds = {n: k for n, k in kinds.items() if inspect.isclass(k) and issubclass(k, keras.Layer)}
    covered = {kinds[name] for name in (*CASES, *NOT_FOR_TENSORFLOW)}
    return {name for name, kind in kinds.items() if kind not in covered}


class InTraining(keras.Layer):  # type: ignore[misc]
    def __init__(self, inner: keras.Layer) -> None:
        super().__init__()
        self.inner = inner

    def call(self, inputs: keras.KerasTensor) -> keras.KerasTensor:
        return self.inner(inputs, training=True)


def prepare(name: str, small: bool, random: Random) -> Recipe:
    recipe.start_keras_afresh()
    mode, kind = name.split("_")
    make, inputs = CASES[kind]
    values = {f"x{i}": draw(random) for i, draw in enumerate(inputs)}
    feeds = [
        keras.Input(
            value.shape[1:], dtype="string" if value.dtype == object else value.dtype, name=key
        )
        for key, value in values.items()
    ]
    layer = InTraining(make()) if mode == "training" or kind == "Equalization" else make()
    takes_several = kind in ("MultiHeadAttention", "GroupQueryAttention") or len(feeds) == 1
    model = keras.Model(
        feeds if len(feeds) > 1 else feeds[0], layer(*feeds) if takes_several else layer(feeds)
    )
    recipe.vary_constant_weights(model.trainable_weights, random)
    return Recipe(
        save=lambda path: model.export(str(path), verbose=False),
        steps=[Step(values)],
        has_state=any("seed" in variable.path for variable in model.variables),
    )
