"""Keras 3 models, saved with model.export. Each function takes whether to make a small one."""

import functools
from collections.abc import Callable

import keras
import numpy as np
from keras import applications, layers
from keras.src.applications.convnext import ConvNeXt  # the public ones have fixed sizes

from model_zoo import recipe
from model_zoo.recipe import Random, Recipe, Tensors

VOCABULARY, FEATURES, TOKENS, SMALL_SIDE, SMALL_CLASSES = 1000, 20, 64, 64, 10


def width(small: bool) -> int:
    return 16 if small else 128


def embedded(tokens: keras.KerasTensor, small: bool, mask_zero: bool) -> keras.KerasTensor:
    # Keras's own embeddings are too small to move the output.
    normal = keras.initializers.RandomNormal(0, 1)
    return layers.Embedding(VOCABULARY, width(small), normal, mask_zero=mask_zero)(tokens)


def lstm(small: bool) -> keras.Model:
    tokens = keras.Input((None,), dtype="int32")
    state = layers.LSTM(width(small))(embedded(tokens, small, mask_zero=False))
    return keras.Model(tokens, layers.Dense(5, activation="softmax")(state))


def gru(small: bool) -> keras.Model:
    series = keras.Input((None, FEATURES))
    states = layers.GRU(width(small), return_sequences=True)(series)
    return keras.Model(series, layers.Dense(3)(states))


def bidirectional(small: bool) -> keras.Model:
    tokens = keras.Input((None,), dtype="int32")
    both_ways = layers.Bidirectional(layers.LSTM(width(small), return_sequences=True))
    states = both_ways(embedded(tokens, small, mask_zero=True))
    return keras.Model(tokens, layers.Dense(5, activation="softmax")(states))


def transformer(small: bool) -> keras.Model:
    size = width(small)
    tokens = keras.Input((TOKENS,), dtype="int32")
    state = layers.Embedding(VOCABULARY, size)(tokens)
    for _ in range(1 if small else 4):
        attended = layers.MultiHeadAttention(4, size // 4)(state, state, use_causal_mask=True)
        state = layers.LayerNormalization()(state + attended)
        widened = layers.Dense(4 * size, activation="gelu")(state)
        state = layers.LayerNormalization()(state + layers.Dense(size)(widened))
    return keras.Model(tokens, layers.Dense(VOCABULARY)(state))


def text_classifier(small: bool) -> keras.Model:
    sentence = keras.Input((1,), dtype="string")
    words = [f"word{number}" for number in range(VOCABULARY - 2)]
    tokens = layers.TextVectorization(vocabulary=words, output_sequence_length=TOKENS)(sentence)
    pooled = layers.GlobalAveragePooling1D()(embedded(tokens, small, mask_zero=True))
    return keras.Model(sentence, layers.Dense(2, activation="softmax")(pooled))


def application(make: Callable[..., keras.Model], small: bool, **options: object) -> keras.Model:
    side, classes = (SMALL_SIDE, SMALL_CLASSES) if small else (224, 1000)
    return make(weights=None, input_shape=(side, side, 3), classes=classes, **options)


def mobilenet_v3(small: bool) -> keras.Model:
    make = applications.MobileNetV3Small if small else applications.MobileNetV3Large
    return application(make, small, alpha=0.5 if small else 1.0)


def convnext(small: bool) -> keras.Model:
    if small:
        return application(ConvNeXt, small, depths=[1] * 4, projection_dims=[8, 16, 24, 32])
    return application(applications.ConvNeXtTiny, small)


MODELS: dict[str, Callable[[bool], keras.Model]] = {
    "lstm": lstm,
    "gru": gru,
    "bidirectional": bidirectional,
    "transformer": transformer,
    "text_classifier": text_classifier,
    "mobilenet_v3": mobilenet_v3,
    "convnext": convnext,
    "mobilenet_v2": lambda small: application(applications.MobileNetV2, small),
    "resnet50": lambda small: application(applications.ResNet50, small),
    "efficientnet_b0": lambda small: application(applications.EfficientNetB0, small),
    "densenet121": lambda small: application(applications.DenseNet121, small),
}


def batch_for(model: keras.Model, random: Random, batch: int, length: int) -> Tensors:
    shape = model.input.shape
    if model.input.dtype == "string":
        return {"x": recipe.sentences(random, batch, length, VOCABULARY + 100)[:, None]}
    if model.input.dtype == "int32":
        return {"x": recipe.tokens(random, batch, shape[1] or length, VOCABULARY)}
    if len(shape) == 4:
        return {"x": recipe.images(random, batch, shape[1])}
    return {"x": random.normal(size=(batch, length, shape[2])).astype(np.float32)}


def prepare(name: str, small: bool, random: Random) -> Recipe:
    recipe.start_keras_afresh()
    model = MODELS[name](small)
    recipe.vary_constant_weights(model.trainable_weights, random)
    inputs = functools.partial(batch_for, model)
    recipe.calibrate(model, inputs(random, recipe.CALIBRATION_BATCH, TOKENS)["x"])
    return Recipe(
        save=lambda path: model.export(str(path), verbose=False),
        call=lambda tensors: {"output_0": model(tensors["x"], training=False)},
        inputs=inputs,
    )
