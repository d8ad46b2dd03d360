"""Holds the text parser and proto/text_*.proto to TensorFlow's own messages.

For every field and enum value that a SavedModel can hold, a model that has it must load, and give
the MetaGraphDef that TensorFlow's parser gives. With the name misspelt, the error must name it and
its line. The same goes for a ServerDef. And what TensorFlow itself writes must never be refused.
"""

import ctypes
import sys
import tempfile
from collections import deque
from ctypes import c_char_p, c_size_t, c_void_p
from pathlib import Path

import numpy as np
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.protobuf import meta_graph_pb2, saved_model_pb2, tensorflow_server_pb2

library = ctypes.CDLL(sys.argv[1])
NODE = 'node { name: "n" op: "NoOp" }'


class Buffer(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("length", c_size_t), ("deallocator", c_void_p))


def call(name, *arguments, result=c_void_p):
    function = getattr(library, name)
    function.restype = result
    value = function(*arguments)
    return c_void_p(value) if result is c_void_p else value


def all_fields(root):
    """Each field of each message once, with the names that lead to it from the root."""
    queue = deque([(root.DESCRIPTOR, ())])
    seen = set()
    while queue:
        message, path = queue.popleft()
        for field in message.fields:
            yield path, field
            if field.message_type and field.message_type not in seen:
                seen.add(field.message_type)
                queue.append((field.message_type, (*path, field.name)))


def values_of(field):
    if field.enum_type:
        return [value.name for value in field.enum_type.values]
    if field.message_type:
        return ["{}"]
    return {
        field.CPPTYPE_STRING: ['"a"'],
        field.CPPTYPE_BOOL: ["true"],
        field.CPPTYPE_INT32: ["-300"],
        field.CPPTYPE_INT64: ["-5000000000"],
    }.get(field.cpp_type, ["300"])


def model_text(path, name, value):
    """The field is on line 2. Every graph on the way has a node, and so has the last."""
    opening = "".join(f"{step} {{ {NODE * (step == 'graph_def')} " for step in path)
    last = f'meta_graphs {{ meta_info_def {{ tags: "serve" }} graph_def {{ {NODE} }} }}'
    return f"{opening}\n{name}: {value}\n{'}' * len(path)} {last}"


def error_of(text):
    status, data = call("TF_NewStatus"), text.encode()
    model = call("opyard_model_from_bytes", data, c_size_t(len(data)), None, status)
    call("opyard_model_delete", model)
    return call("TF_Message", status, result=c_char_p).decode()


def loaded_meta_graph(text):
    """As TF_LoadSessionFromSavedModel gives it; None if the field keeps the model from running."""
    status, buffer = call("TF_NewStatus"), Buffer()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "saved_model.pbtxt").write_text(text)
        arguments = (folder.encode(), None, 0, call("TF_NewGraph"), ctypes.byref(buffer), status)
        options = call("TF_NewSessionOptions")
        session = call("TF_LoadSessionFromSavedModel", options, None, *arguments)
    if not session:
        return None
    return meta_graph_pb2.MetaGraphDef.FromString(ctypes.string_at(buffer.data, buffer.length))


def loaded_graph(text):
    data = text.encode()
    model = call("opyard_model_from_bytes", data, c_size_t(len(data)), b"", None)
    graph = call("opyard_model_graph_def", model, result=Buffer)
    return ctypes.string_at(graph.data, graph.length)


def compare(path, field, value):
    text = model_text(path, field.name, value)
    assert not error_of(text), f"{text}\n{error_of(text)}"
    if (len(path) < 2 and (not path or field.name == "graph_def")) or field.name == "tags":
        return
    if "graph_def" not in path:
        text = text.replace("meta_graphs {", f"meta_graphs {{ graph_def {{ {NODE} }}", 1)
    theirs = text_format.Parse(text, saved_model_pb2.SavedModel()).meta_graphs[0]
    if "graph_def" in path:
        assert type(theirs.graph_def).FromString(loaded_graph(text)) == theirs.graph_def, text
    elif (ours := loaded_meta_graph(text)) is not None:
        assert ours == theirs, text
    else:
        assert {"saver_def", "asset_file_def"} & {*path, field.name}, text


def misspell(path, name, value, wrong, right):
    message = error_of(model_text(path, name, value))
    assert message.startswith("line 2, "), message
    assert f"'{wrong}'" in message and right in message.partition(f"'{wrong}'")[2], message


def compare_server_def(path, field, value):
    text = "".join(f"{step} {{ " for step in path) + f"{field.name}: {value}" + "}" * len(path)
    status = call("TF_NewStatus")
    address = call("TFE_GetServerDef", text.encode(), status).value
    assert address, call("TF_Message", status, result=c_char_p)
    buffer, message = Buffer.from_address(address), tensorflow_server_pb2.ServerDef
    ours = message.FromString(ctypes.string_at(buffer.data, buffer.length))
    assert ours == text_format.Parse(text, message()), text


def extreme_tensors():
    """Of each type that is narrower than its field."""
    signed = (tf.int8, tf.int16, tf.qint8, tf.qint16, tf.dtypes.experimental.int4)
    unsigned = (tf.uint8, tf.uint16, tf.quint8, tf.quint16, tf.dtypes.experimental.uint4)
    for dtype in (*signed, *unsigned, tf.half, tf.bfloat16):
        plain = dtype.name.removeprefix("q") if dtype.is_quantized else dtype.as_numpy_dtype
        limits = tf.as_dtype(plain)
        for value in (limits.min, limits.max):
            array = np.array(value, plain).view(dtype.as_numpy_dtype)
            yield tf.make_tensor_proto(array, dtype)


def load_what_tensorflow_writes():
    for tensor in extreme_tensors():
        graph = tf.compat.v1.GraphDef()
        node = graph.node.add(name="n", op="Const")
        node.attr["dtype"].type = tensor.dtype
        node.attr["value"].tensor.CopyFrom(tensor)
        # Even where the bytes had a key twice, the text has it once.
        node.MergeFromString(type(node)(attr={"_a": {"i": 1}}).SerializeToString())
        node.MergeFromString(type(node)(attr={"_a": {"i": 2}}).SerializeToString())
        text = text_format.MessageToString(graph)
        assert not error_of(text), f"{text}\n{error_of(text)}"


load_what_tensorflow_writes()
for path, field in all_fields(tensorflow_server_pb2.ServerDef):
    for value in values_of(field):
        compare_server_def(path, field, value)

count = 0
for path, field in all_fields(saved_model_pb2.SavedModel):
    values = values_of(field)
    for value in values:
        compare(path, field, value)
    misspell(path, field.name + "q", values[0], field.name + "q", field.name)
    if field.enum_type:
        misspell(path, field.name, values[0] + "Q", values[0] + "Q", values[0])
    count += 1
assert count > 250, count
print(f"{count} fields agree")
