"""Writes the SavedModel `classifier` beside this file. It needs TensorFlow:

"$(scripts/reference tensorflow)/bin/python" examples/models/make_classifier.py
"""

import shutil
from pathlib import Path

import tensorflow as tf

model = tf.Module()
model.weights = tf.Variable([[0.5, -0.5], [-1.0, 1.0], [1.0, 0.0]])
model.bias = tf.Variable([0.0, 0.25])


def serve(x: tf.Tensor) -> dict[str, tf.Tensor]:
    scores = tf.nn.softmax(tf.nn.bias_add(x @ model.weights, model.bias))
    return {"label": tf.gather(["cat", "dog"], tf.argmax(scores, axis=1)), "scores": scores}


folder = Path(__file__).with_name("classifier")
shutil.rmtree(folder, ignore_errors=True)
signature = tf.function(serve, input_signature=[tf.TensorSpec([None, 3], tf.float32)])
tf.saved_model.save(model, str(folder), signatures=signature)
(folder / "fingerprint.pb").unlink()  # only TensorFlow's metrics read it
(folder / "assets").rmdir()
