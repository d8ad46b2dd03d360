"""Models of one op, to time it. op_NAME_x10 has ten times the input of op_NAME."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf

from model_zoo import pipelines, recipe
from model_zoo.recipe import Array, Random, Recipe, Step

v1, raw = tf.compat.v1, tf.raw_ops


class Operands:
    """Makes an op's inputs. Each is fed, and `scale` multiplies its first dimension."""

    def __init__(self, random: Random, scale: int) -> None:
        self.random, self.scale = random, scale
        self.fed: list[tuple[tf.Tensor, Array]] = []

    def feed(self, value: Array) -> tf.Tensor:
        self.fed.append((v1.placeholder(tf.as_dtype(value.dtype), value.shape), value))
        return self.fed[-1][0]

    def weights(self, *shape: int) -> Array:
        return self.random.normal(size=shape).astype(np.float32)

    def floats(self, first: int, *rest: int) -> tf.Tensor:
        return self.feed(self.weights(first * self.scale, *rest))

    def complexes(self, first: int, *rest: int) -> tf.Tensor:
        return self.feed(self.weights(first * self.scale, *rest, 2).view(np.complex64)[..., 0])

    def ids(self, limit: int, first: int, *rest: int) -> tf.Tensor:
        return self.feed(self.random.integers(0, limit, (first * self.scale, *rest)))

    def sorted_ids(self, limit: int, count: int) -> tf.Tensor:
        return self.feed(np.sort(self.random.integers(0, limit * self.scale, count * self.scale)))

    def words(self, count: int) -> tf.Tensor:
        numbers = self.random.integers(0, 12000, count * self.scale)
        return self.feed(recipe.strings(f"word{number}" for number in numbers))

    def sentences(self, count: int) -> tf.Tensor:
        return self.feed(recipe.sentences(self.random, count * self.scale, 20, 10000))

    def boxes(self, count: int) -> tf.Tensor:
        corners = self.random.uniform(0, 0.9, (count * self.scale, 2))
        ends = corners + self.random.uniform(0.02, 0.1, corners.shape)
        return self.feed(np.hstack([corners, ends]).astype(np.float32))

    def encoded(self, encode: Callable[[tf.Tensor], tf.Tensor]) -> tf.Tensor:
        pixels = np.tile(recipe.images(self.random, 1, 400)[0], (self.scale, 1, 1))
        with tf.Graph().as_default(), v1.Session() as session:
            file = session.run(encode(pixels.astype(np.uint8)))
        return self.feed(recipe.strings([file]).reshape(()))


def look_up(keys: tf.Tensor, vocabulary: list[str] | Array) -> tf.Tensor:
    pairs = tf.lookup.KeyValueTensorInitializer(vocabulary, np.arange(len(vocabulary)))
    return tf.lookup.StaticHashTable(pairs, -1).lookup(keys)


def parse_examples(x: Operands) -> tf.Tensor:
    examples = x.feed(pipelines.serialized_examples(x.random, 1000 * x.scale))
    features = {"price": tf.io.FixedLenFeature([4], tf.float32)}
    parsed = tf.io.parse_example(examples, features | {"items": tf.io.VarLenFeature(tf.int64)})
    return parsed["items"].values


def resize(method: str, antialias: bool = False) -> Callable[[Operands], tf.Tensor]:
    return lambda x: tf.image.resize(x.floats(2, 360, 480, 3), (224, 224), method, False, antialias)


OPS: dict[str, Callable[[Operands], tf.Tensor]] = {
    "Conv2DBackpropInput": lambda x: tf.nn.conv2d_transpose(
        x.floats(1, 32, 32, 128), x.weights(3, 3, 64, 128), (x.scale, 64, 64, 64), 2
    ),
    "Conv2DBackpropFilter": lambda x: v1.nn.conv2d_backprop_filter(
        x.floats(4, 28, 28, 32), (3, 3, 32, 64), x.floats(4, 28, 28, 64), [1] * 4, "SAME"
    ),
    "DilatedConv2D": lambda x: tf.nn.convolution(
        x.floats(1, 56, 56, 64), x.weights(3, 3, 64, 64), padding="SAME", dilations=2
    ),
    "Conv3D": lambda x: tf.nn.conv3d(
        x.floats(1, 16, 16, 16, 32), x.weights(3, 3, 3, 32, 32), [1] * 5, "SAME"
    ),
    "Conv3DBackpropInputV2": lambda x: tf.nn.conv3d_transpose(
        x.floats(1, 12, 12, 12, 64), x.weights(3, 3, 3, 32, 64), (x.scale, 24, 24, 24, 32), 2
    ),
    "ResizeBilinear": resize("bilinear"),
    "ResizeNearestNeighbor": resize("nearest"),
    "ResizeBicubic": resize("bicubic"),
    "ResizeArea": resize("area"),
    "ScaleAndTranslate": resize("lanczos3", antialias=True),
    "CropAndResize": lambda x: tf.image.crop_and_resize(
        x.weights(1, 64, 64, 32), x.boxes(100), np.zeros(100 * x.scale, np.int32), (14, 14)
    ),
    "NonMaxSuppression": lambda x: tf.image.non_max_suppression(
        x.boxes(20000), x.floats(20000), 300
    ),
    "DecodeJpeg": lambda x: tf.io.decode_jpeg(x.encoded(tf.io.encode_jpeg)),
    "DecodePng": lambda x: tf.io.decode_png(x.encoded(tf.io.encode_png)),
    "GatherV2": lambda x: tf.gather(x.weights(10000, 64), x.ids(10000, 8000)),
    "GatherNd": lambda x: tf.gather_nd(x.weights(100, 100, 8), x.ids(100, 50000, 2)),
    "Where": lambda x: tf.where(x.feed(x.weights(200 * x.scale, 500) > 0)),
    "Unique": lambda x: tf.unique(x.ids(5000, 50000)).idx,
    "UnsortedSegmentSum": lambda x: tf.math.unsorted_segment_sum(
        x.floats(10000, 64), x.ids(1000, 10000), 1000
    ),
    "SparseSegmentMean": lambda x: tf.sparse.segment_mean(
        x.weights(10000, 64), x.ids(10000, 20000), x.sorted_ids(2000, 20000)
    ),
    "LookupStrings": lambda x: look_up(x.words(20000), [f"word{n}" for n in range(10000)]),
    "LookupIntegers": lambda x: look_up(x.ids(80000, 50000), np.arange(10000) * 7),
    "StringToHashBucketFast": lambda x: tf.strings.to_hash_bucket_fast(x.words(50000), 1000),
    "StringSplitV2": lambda x: raw.StringSplitV2(input=x.sentences(500), sep="").indices,
    "ParseExampleV2": parse_examples,
    "RFFT512": lambda x: tf.signal.rfft(x.floats(500, 512)),
    "RFFT400": lambda x: tf.signal.rfft(x.floats(500, 400)),
    "FFT1009": lambda x: tf.signal.fft(x.complexes(50, 1009)),
    "FFT2D": lambda x: tf.signal.fft2d(x.complexes(2, 256, 256)),
}

MODELS = [f"op_{name}{suffix}" for name in OPS for suffix in ("", "_x10")]


def prepare(name: str, small: bool, random: Random) -> Recipe:
    operands = Operands(random, 10 if name.endswith("_x10") and not small else 1)
    graph = tf.Graph()
    with graph.as_default():
        result = OPS[name.split("_")[1]](operands)

    def save(path: Path) -> None:
        feeds = {f"x{i}": feed for i, (feed, _) in enumerate(operands.fed)}
        with graph.as_default(), v1.Session() as session:
            tables = v1.tables_initializer()
            v1.saved_model.simple_save(session, str(path), feeds, {"y": result}, tables)

    inputs = {f"x{i}": value for i, (_, value) in enumerate(operands.fed)}
    return Recipe(save=save, steps=[Step(inputs)])
