"""Models that are more than a network: with text, tables, images, audio, state or training."""

from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from model_zoo import recipe
from model_zoo.recipe import Array, Inputs, Model, Random, Recipe, Step, Tensors

v1 = tf.compat.v1

CITIES = [f"city {number}" for number in range(500)]


def of_keras(model: Model, random: Random, inputs: Inputs) -> Recipe:
    recipe.vary_constant_weights(model.trainable_weights, random)
    return Recipe(save=lambda path: model.export(str(path), verbose=False), inputs=inputs)


def of_function(
    parts: list[Model], function: Callable[..., object], specs: list[tf.TensorSpec]
) -> Callable[[Path], None]:
    """Saves a function that uses Keras's layers among other things, as Keras's guide does."""
    archive = keras.export.ExportArchive()
    for part in parts:
        archive.track(part)
    archive.add_endpoint("serve", function, specs)
    return lambda path: archive.write_out(str(path), verbose=False)


def normal(*shape: int) -> Inputs:
    return lambda random, batch, _: {"x": random.normal(size=(batch, *shape)).astype(np.float32)}


def table(small: bool, random: Random) -> Recipe:
    """Rows of a table, with a layer of preprocessing for each column."""
    city, user = (keras.Input((1,), dtype="string", name=name) for name in ("city", "user"))
    shop, age = keras.Input((1,), dtype="int64", name="shop"), keras.Input((1,), name="age")
    bins = layers.Discretization(list(range(10, 90, 5)))(age)
    embedding = layers.Embedding(4096, 16, keras.initializers.RandomNormal(0, 1))
    columns = [
        layers.StringLookup(vocabulary=CITIES, num_oov_indices=3, output_mode="one_hot")(city),
        layers.IntegerLookup(vocabulary=list(range(100, 200)), output_mode="multi_hot")(shop),
        layers.Flatten()(embedding(layers.Hashing(4096)(user))),
        layers.Hashing(32, salt=7, output_mode="one_hot")(user),
        layers.CategoryEncoding(17, "one_hot")(bins),
    ]
    flat = [layers.Flatten()(keras.ops.cast(column, "float32")) for column in columns]
    hidden = layers.Dense(16 if small else 128, "relu")(layers.Concatenate()(flat))
    model = keras.Model([city, user, shop, age], layers.Dense(3)(hidden))

    def rows(random: Random, batch: int, length: int) -> Tensors:
        shape = batch * length, 1
        return {
            "city": recipe.strings(f"city {n}" for n in random.integers(0, 600, shape[0]))[:, None],
            "user": recipe.strings(f"u{n}" for n in random.integers(0, 10**9, shape[0]))[:, None],
            "shop": random.integers(90, 210, shape),
            "age": random.uniform(0, 100, shape).astype(np.float32),
        }

    return of_keras(model, random, rows)


def serialized_examples(random: Random, count: int) -> Array:
    """tf.Examples with lists of any length, some of which are missing."""

    def one() -> bytes:
        example = tf.train.Example()
        feature = example.features.feature
        feature["price"].float_list.value.extend(random.normal(size=4))
        feature["items"].int64_list.value.extend(random.integers(0, 1000, random.integers(0, 12)))
        if random.random() < 0.8:
            feature["cities"].bytes_list.value.extend(
                city.encode() for city in random.choice(CITIES, random.integers(1, 4))
            )
            feature["age"].int64_list.value.append(random.integers(0, 90))
        return bytes(example.SerializeToString(deterministic=True))

    return recipe.strings(one() for _ in range(count))


def tf_example(small: bool, random: Random) -> Recipe:
    """What an estimator's serving signature does."""
    width = 8 if small else 32
    root = tf.Module()
    root.items, root.cities, root.crossed = (
        tf.Variable(random.normal(size=(1000, width)).astype(np.float32)) for _ in range(3)
    )
    root.weights = tf.Variable(random.normal(size=(3 * width + 5, 3)).astype(np.float32))
    features = {
        "price": tf.io.FixedLenFeature([4], tf.float32),
        "age": tf.io.FixedLenFeature([1], tf.int64, [40]),
        "items": tf.io.VarLenFeature(tf.int64),
        "cities": tf.io.VarLenFeature(tf.string),
    }

    def serve(examples: tf.Tensor) -> tf.Tensor:
        parsed = tf.io.parse_example(examples, features)
        items, cities = parsed["items"], parsed["cities"]
        hashed = cities.with_values(tf.strings.to_hash_bucket_fast(cities.values, 1000))
        crossed = tf.sparse.cross_hashed([items, cities], 1000)
        columns = [
            tf.nn.safe_embedding_lookup_sparse(root.items, items, combiner="mean"),
            tf.nn.safe_embedding_lookup_sparse(root.cities, hashed, combiner="sqrtn"),
            tf.nn.safe_embedding_lookup_sparse(root.crossed, crossed, combiner="sum"),
            parsed["price"],
            tf.cast(parsed["age"], tf.float32) / 40,
        ]
        return tf.concat(columns, 1) @ root.weights

    signature = tf.function(serve).get_concrete_function(tf.TensorSpec([None], tf.string))
    return Recipe(
        save=lambda path: tf.saved_model.save(root, str(path), signature),
        inputs=lambda random, batch, length: {"x": serialized_examples(random, batch * length)},
    )


def detector(small: bool, random: Random) -> Recipe:
    """From a JPEG to the best boxes."""
    side = 48 if small else 192
    stack = [layers.Conv2D(size, 3, 2, "same", activation="relu") for size in (16, 32, 64)]
    network = keras.Sequential([keras.Input((side, side, 3)), *stack, layers.Conv2D(5, 1)])
    recipe.vary_constant_weights(network.trainable_weights, random)
    cells = side // 8
    centres = (np.indices((cells, cells)).reshape(2, -1).T.astype(np.float32) + 0.5) / cells

    def serve(jpeg: tf.Tensor) -> dict[str, tf.Tensor]:
        image = tf.image.resize(tf.io.decode_jpeg(jpeg, 3), (side, side)) / 16 - 8
        found = tf.reshape(network(image[None]), (-1, 5))
        middle, half = centres + tf.tanh(found[:, :2]) / cells, tf.exp(found[:, 2:4]) / cells
        boxes, scores = tf.concat([middle - half, middle + half], 1), tf.sigmoid(found[:, 4])
        kept = tf.image.non_max_suppression(boxes, scores, 10, 0.3)
        return {"boxes": tf.gather(boxes, kept), "scores": tf.gather(scores, kept)}

    def photo(random: Random, batch: int, _: int) -> Tensors:
        pixels = recipe.images(random, 1, 4 * side)[0, : 3 * side - batch].astype(np.uint8)
        return {"x": recipe.strings([tf.io.encode_jpeg(pixels, quality=80).numpy()]).reshape(())}

    return Recipe(save=of_function([network], serve, [tf.TensorSpec((), tf.string)]), inputs=photo)


def unet(small: bool, random: Random) -> Recipe:
    side, widths = (16, (4, 8)) if small else (128, (32, 64, 128))

    def block(state: keras.KerasTensor, width: int) -> keras.KerasTensor:
        for _ in range(2):
            state = layers.Conv2D(width, 3, padding="same", activation="relu")(state)
        return state

    state = image = keras.Input((side, side, 3))
    skipped = []
    for width in widths:
        skipped.append(block(state, width))
        state = layers.MaxPooling2D()(skipped[-1])
    state = block(state, 2 * widths[-1])
    for width, skip in zip(widths[::-1], skipped[::-1], strict=True):
        state = layers.Conv2DTranspose(width, 3, 2, "same", activation="relu")(state)
        state = block(layers.Concatenate()([state, skip]), width)
    return of_keras(keras.Model(image, layers.Conv2D(2, 1)(state)), random, normal(side, side, 3))


def dilated_conv1d(small: bool, random: Random) -> Recipe:
    """A temporal convolutional network, on series of any length."""
    width = 8 if small else 64
    series = keras.Input((None, 4))
    state = layers.Conv1D(width, 1)(series)
    for rate in (1, 2, 4) if small else (1, 2, 4, 8, 16, 32):
        state += layers.Conv1D(width, 3, 1, "causal", dilation_rate=rate, activation="relu")(state)
    model = keras.Model(series, layers.Conv1D(2, 1)(state))
    return of_keras(
        model, random, lambda random, batch, length: normal(8 * length, 4)(random, batch, length)
    )


def conv3d(small: bool, random: Random) -> Recipe:
    side, width = (8, 4) if small else (32, 16)
    model = keras.Sequential(
        [
            keras.Input((side, side, side, 2)),
            layers.Conv3D(width, 3, padding="same", activation="relu"),
            layers.MaxPooling3D(),
            layers.Conv3D(2 * width, 3, padding="same", dilation_rate=2, activation="relu"),
            layers.AveragePooling3D(2),
            layers.Conv3DTranspose(width, 2, 2, activation="relu"),
            layers.Conv3D(2, 1),
        ]
    )
    return of_keras(model, random, normal(side, side, side, 2))


def mel_front_end(small: bool, random: Random) -> Recipe:
    """From a WAV file to a keyword's scores."""
    head = keras.Sequential(
        [keras.Input((None, 13)), layers.Conv1D(32, 3, activation="relu"), layers.Dense(4)]
    )
    recipe.vary_constant_weights(head.trainable_weights, random)

    def serve(wav: tf.Tensor) -> dict[str, tf.Tensor]:
        sound = tf.audio.decode_wav(wav, desired_channels=1).audio[:, 0]
        spectrum = tf.abs(tf.signal.stft(sound, 400, 160, 512))
        filters = tf.signal.linear_to_mel_weight_matrix(64, 257, 16000, 80, 7600)
        mel = tf.math.log(spectrum @ filters + 1e-3)
        cepstrum = tf.signal.mfccs_from_log_mel_spectrograms(mel)[:, :13]
        return {"mel": mel, "scores": head(cepstrum[None])}

    def recording(random: Random, batch: int, _: int) -> Tensors:
        times = np.arange((2000 if small else 80000) + 999 * batch)
        sound = 0.3 * np.sin(times * random.uniform(0.05, 1)) + random.normal(0, 0.1, times.shape)
        wav = tf.audio.encode_wav(sound.astype(np.float32)[:, None], 16000).numpy()
        return {"x": recipe.strings([wav]).reshape(())}

    return Recipe(save=of_function([head], serve, [tf.TensorSpec((), tf.string)]), inputs=recording)


def stateful_lstm(small: bool, random: Random) -> Recipe:
    """Each call goes on from the state that the one before has left."""
    chunk = keras.Input(batch_shape=(1, 16, 20))
    state = layers.LSTM(16 if small else 128, stateful=True)(chunk)
    model = keras.Model(chunk, layers.Dense(3)(state))
    recipe.vary_constant_weights(model.trainable_weights, random)
    return Recipe(
        save=of_function([model], model.__call__, [tf.TensorSpec(chunk.shape)]),
        steps=[Step(normal(16, 20)(random, 1, 0))] * 3,
        has_state=True,
    )


def while_loop_v1(small: bool, random: Random) -> Recipe:
    """A recurrent network as TensorFlow 1 wrote it: reference variables, Switch and Merge."""
    width = 8 if small else 64
    weights = random.normal(0, width**-0.5, (width + 20, width)).astype(np.float32)

    def build(series: tf.Tensor) -> tf.Tensor:
        kernel = v1.get_variable("kernel", initializer=weights, use_resource=False)
        length = tf.shape(series)[1]
        frames = tf.TensorArray(tf.float32, length).unstack(tf.transpose(series, (1, 0, 2)))

        def step(time: tf.Tensor, state: tf.Tensor, states: tf.TensorArray) -> tuple[object, ...]:
            mixed = tf.concat([frames.read(time), state], 1) @ kernel
            state = tf.cond(tf.equal(time % 3, 0), lambda: tf.tanh(mixed), lambda: mixed / 2)
            return time + 1, state, states.write(time, state)

        start = 0, tf.zeros((tf.shape(series)[0], width)), tf.TensorArray(tf.float32, length)
        return tf.while_loop(lambda time, *_: time < length, step, start)[2].stack()

    def save(path: Path) -> None:
        v1.disable_control_flow_v2()
        with tf.Graph().as_default(), v1.Session() as session:
            series = v1.placeholder(tf.float32, (None, None, 20))
            states = build(series)
            session.run(v1.global_variables_initializer())
            v1.saved_model.simple_save(session, str(path), {"x": series}, {"states": states})
        v1.enable_control_flow_v2()

    return Recipe(
        save=save, inputs=lambda random, batch, length: normal(length, 20)(random, batch, length)
    )


def training(small: bool, random: Random) -> Recipe:
    """A convolutional network with the signatures `train` and `save`, for training on a device."""
    side, batch = (8, 4) if small else (28, 32)
    root = tf.Module()
    shapes = [(3, 3, 1, 16), (16,), (3, 3, 16, 32), (32,), ((side // 4) ** 2 * 32, 10), (10,)]
    root.weights = [tf.Variable(random.normal(0, 0.1, each).astype(np.float32)) for each in shapes]
    root.optimizers = [
        v1.train.GradientDescentOptimizer(0.05),
        v1.train.MomentumOptimizer(0.02, 0.9),
    ]
    root.optimizers.append(v1.train.AdamOptimizer(0.002, epsilon=1e-3))

    def predict(x: tf.Tensor) -> tf.Tensor:
        for kernel, bias in (root.weights[:2], root.weights[2:4]):
            x = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(x, kernel, 1, "SAME"), bias))
            x = tf.nn.max_pool2d(x, 2, 2, "VALID")
        return tf.nn.bias_add(tf.reshape(x, (-1, shapes[4][0])) @ root.weights[4], root.weights[5])

    def train(x: tf.Tensor, y: tf.Tensor) -> dict[str, tf.Tensor]:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(y, predict(x)))
        pairs = list(zip(tape.gradient(loss, list(root.weights)), root.weights, strict=True))
        for layer, optimizer in enumerate(root.optimizers):
            optimizer.apply_gradients(pairs[2 * layer : 2 * layer + 2])
        return {"loss": loss}

    def save(prefix: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"written": tf.train.Checkpoint(root=root).write(prefix)}

    images = tf.TensorSpec((None, side, side, 1))
    signatures = {
        "serving_default": tf.function(predict).get_concrete_function(images),
        "train": tf.function(train).get_concrete_function(images, tf.TensorSpec([None], tf.int32)),
        "save": tf.function(save).get_concrete_function(tf.TensorSpec((), tf.string)),
    }
    data = normal(side, side, 1)(random, batch, 0)
    lesson = Step({**data, "y": random.integers(0, 10, batch, np.int32)}, "train")
    prefix = recipe.strings([f"{recipe.TRAINED}/variables/variables"]).reshape(())
    return Recipe(
        save=lambda path: tf.saved_model.save(root, str(path), signatures),
        steps=[*[lesson] * 5, Step(data), Step({"prefix": prefix}, "save")],
        has_state=True,
        after_saving=Step(data),
    )


MODELS: dict[str, Callable[[bool, Random], Recipe]] = {
    make.__name__: make
    for make in (
        *(table, tf_example, detector, unet, dilated_conv1d, conv3d, mel_front_end),
        *(stateful_lstm, while_loop_v1, training),
    )
}


def prepare(name: str, small: bool, random: Random) -> Recipe:
    recipe.start_keras_afresh()
    return MODELS[name](small, random)
