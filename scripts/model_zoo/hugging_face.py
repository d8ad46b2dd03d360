"""Hugging Face's models, saved with save_pretrained. Their real sizes are the configurations'
defaults: DistilBERT base, GPT-2, T5 small, Whisper tiny, ViT base and ResNet-50."""

import functools
import shutil
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf

from model_zoo import recipe
from model_zoo.recipe import Model, Random, Recipe, Tensors

VOCABULARY, WIDTH, LAYERS, HEADS, NEW_TOKENS = 100, 32, 1, 2, 12

# The class, and what makes it small.
MODELS: dict[str, tuple[str, dict[str, object]]] = {
    "distilbert": (
        "TFDistilBertForSequenceClassification",
        {"dim": WIDTH, "hidden_dim": 2 * WIDTH, "n_layers": LAYERS, "n_heads": HEADS},
    ),
    "gpt2": ("TFGPT2LMHeadModel", {"n_embd": WIDTH, "n_layer": LAYERS, "n_head": HEADS}),
    "gpt2_generate": ("TFGPT2LMHeadModel", {"n_embd": WIDTH, "n_layer": LAYERS, "n_head": HEADS}),
    "t5": (
        "TFT5ForConditionalGeneration",
        {"d_model": WIDTH, "d_kv": 8, "d_ff": 2 * WIDTH, "num_layers": LAYERS, "num_heads": HEADS},
    ),
    "whisper": (
        "TFWhisperForConditionalGeneration",
        {"d_model": WIDTH, "num_mel_bins": 10, "max_source_positions": 24, "pad_token_id": 0}
        | {"encoder_layers": LAYERS, "decoder_layers": LAYERS}
        | {f"{half}_attention_heads": HEADS for half in ("encoder", "decoder")}
        | {f"{half}_ffn_dim": 2 * WIDTH for half in ("encoder", "decoder")},
    ),
    "vit": (
        "TFViTForImageClassification",
        {"hidden_size": WIDTH, "intermediate_size": 2 * WIDTH, "image_size": 32, "patch_size": 8}
        | {"num_hidden_layers": LAYERS, "num_attention_heads": HEADS},
    ),
    "resnet": (
        "TFResNetForImageClassification",
        {"embedding_size": 8, "hidden_sizes": [16, 32], "depths": [1, 1]},
    ),
}


def batch_for(model: Model, random: Random, batch: int, length: int) -> Tensors:
    config, specs, inputs = model.config, model.input_signature, {}
    if "pixel_values" in specs:
        pixels = recipe.images(random, batch, specs["pixel_values"].shape[-1])
        inputs["pixel_values"] = pixels.transpose(0, 3, 1, 2) / 128 - 1
    if "input_features" in specs:
        shape = batch, config.num_mel_bins, 2 * config.max_source_positions
        inputs["input_features"] = random.normal(size=shape).astype(np.float32)
    for prefix, count in (("", length), ("decoder_", length - 2)):
        if f"{prefix}input_ids" in specs:
            ids = recipe.tokens(random, batch, count, config.vocab_size)
            inputs[f"{prefix}input_ids"] = ids
            inputs[f"{prefix}attention_mask"] = (ids != 0).astype(np.int32)
    return inputs


def save(model: Model, path: Path) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        model.save_pretrained(scratch, saved_model=True)
        shutil.move(Path(scratch, "saved_model", "1"), path)


def generating(model: Model, prompt_length: int) -> Recipe:
    """Greedy decoding inside the graph. generate() needs to know the prompt's length."""

    def serve(input_ids: tf.Tensor) -> dict[str, tf.Tensor]:
        ids = model.generate(
            input_ids,
            attention_mask=tf.ones_like(input_ids),
            max_new_tokens=NEW_TOKENS,
            pad_token_id=0,
            eos_token_id=1,
        )
        return {"new_ids": ids[:, prompt_length:]}

    root = tf.Module()  # the model itself would save a function for each of its layers
    root.weights = list(model.weights)
    spec = tf.TensorSpec((None, prompt_length), tf.int32)
    signature = tf.function(serve).get_concrete_function(spec)
    return Recipe(
        save=lambda path: tf.saved_model.save(root, str(path), signature),
        inputs=lambda random, batch, _: {
            "x": random.integers(2, model.config.vocab_size, (batch, prompt_length), np.int32)
        },
    )


def prepare(name: str, small: bool, random: Random) -> Recipe:
    # These are slow to import, and the Keras models do without them.
    import tf_keras
    import transformers

    tf_keras.utils.set_random_seed(0)
    class_name, small_options = MODELS[name]
    model_class = getattr(transformers, class_name)
    # At this width, the usual range of 0.02 would leave attention almost uniform.
    options = {"vocab_size": VOCABULARY, "initializer_range": WIDTH**-0.5, **small_options}
    config = model_class.config_class(num_labels=10, **options if small else {})
    if config.is_encoder_decoder:
        # The signature would stack the caches of both halves, which fails if their lengths differ.
        config.use_cache = False
    model = model_class(config)
    model.build_in_name_scope()
    generates = name.endswith("_generate")
    if small or not generates:  # or the offsets alone would choose the tokens
        recipe.vary_constant_weights(model.trainable_weights, random)
    if generates:
        return generating(model, 6 if small else 16)
    recipe.calibrate(model, batch_for(model, random, recipe.CALIBRATION_BATCH, 32))
    return Recipe(
        save=functools.partial(save, model),
        call=lambda inputs: dict(model.serving_output(model(inputs))),
        inputs=functools.partial(batch_for, model),
    )
