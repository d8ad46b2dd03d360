"""Compares `opyard check` with the build of TensorFlow that runs this script.

Every node's verdict, on CPU and GPU and in function bodies too, must be the answer of the build's
own kernel lookup. A CUDA build answers without a GPU. Without models, it exports some small ones,
and also compares whole-graph placement with a session's on seeded graphs over three CPUs.

To compare the Keras models with the build that a shipped target was made from:

    scripts/make-models --frozen FOLDER NAME
    python tests/compare/models.py build/release/bin/opyard --target tensorflow-cuda \\
        FOLDER/NAME FOLDER/NAME.pb
"""

import argparse
import functools
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow.python.framework import op_def_registry
from tensorflow.python.util import _pywrap_kernel_registry

v1 = tf.compat.v1
PLACED_GRAPHS, CPUS = 100, 3


def check(opyard, target, model, *options):
    command = [opyard, "check", model, "--target", target, "--json", "--verbose", *options]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    assert done.returncode in (0, 1), f"{command} ended with {done.returncode}"
    report = json.loads(done.stdout)
    assert done.returncode == bool(report["unplaceable"])
    return report


# Verdicts


def read_graph(path):
    if path.is_dir():
        saved = saved_model_pb2.SavedModel.FromString((path / "saved_model.pb").read_bytes())
        return saved.meta_graphs[0].graph_def
    if path.suffix == ".meta":
        return v1.MetaGraphDef.FromString(path.read_bytes()).graph_def
    if path.suffix == ".pbtxt":
        return text_format.Parse(path.read_text(), v1.GraphDef())
    return v1.GraphDef.FromString(path.read_bytes())


def has_kernel(node, device):
    question = v1.NodeDef(name="n", op=node.op, device=f"/device:{device}:0")
    for attr in op_def_registry.get(node.op).attr:
        value = node.attr.get(attr.name, attr.default_value)
        if attr.type != "tensor":
            question.attr[attr.name].CopyFrom(value)
    return bool(_pywrap_kernel_registry.TryFindKernelClass(question.SerializeToString()))


def source_of(edge):
    return edge.lstrip("^").split(":")[0]


def ancestors(nodes, edges):
    """The names of the nodes that the edges come from, directly or not."""
    inputs, found, pending = {node.name: node.input for node in nodes}, set(), list(edges)
    while pending:
        name = source_of(pending.pop())
        if name in inputs and name not in found:
            found.add(name)
            pending += inputs[name]
    return found


def is_host_constant(node, nodes, device):
    """Whether a string constant is read only by nodes that run here, and so from host memory."""
    if node.op != "Const" or node.attr["dtype"].type != tf.string.as_datatype_enum:
        return False
    readers = [other for other in nodes if node.name in map(source_of, other.input)]
    return bool(readers) and all(
        op_def_registry.get(reader.op) and has_kernel(reader, device) for reader in readers
    )


def verdicts_of_build(graph, device, report):
    """Maps (function or None, node) to whether it can run. Two things are left to the report:
    whether a function runs a node that none of its results need, and whether a string constant
    that stays in host memory counts as running on the device."""
    library = {function.signature.name: function for function in graph.library.function}
    verdicts = {}

    def judge(function, nodes):
        for node in nodes:
            named = [f.name for value in node.attr.values() for f in (value.func, *value.list.func)]
            bodies = [body_runs(name) for name in (node.op, *named) if name in library]
            runs = node.op in library or has_kernel(node, device)
            runs |= report.get((function, node.name), 0) and is_host_constant(node, nodes, device)
            verdicts[function, node.name] = runs and all(bodies)
        return all(verdicts[function, node.name] for node in nodes)

    @functools.cache
    def body_runs(name):
        body = library[name]
        needed = ancestors(body.node_def, [*body.ret.values(), *body.control_ret.values()])
        needed |= {node for function, node in report if function == name}
        return judge(name, [node for node in body.node_def if node.name in needed])

    judge(None, graph.node)
    return verdicts


def compare_verdicts(opyard, target, model, folder):
    graph, agrees = read_graph(model), True
    # As a bare graph, because of a SavedModel the check lists only what serving it needs.
    bare = folder / "bare.pb"
    bare.write_bytes(graph.SerializeToString())
    for device in ("CPU", "GPU"):
        report = check(opyard, target, bare if model.is_dir() else model, "--device", device)
        ours = {(node.get("function"), node["node"]): True for node in report["placement"]}
        ours |= {(node.get("function"), node["node"]): False for node in report["unplaceable"]}
        theirs = verdicts_of_build(graph, device, ours)
        different = sorted(ours.items() ^ theirs.items(), key=str)
        refused = list(theirs.values()).count(False)
        outcome = f"DIFFERENT: {different[:10]}" if different else "the same"
        print(f"{model.name} on {device}: {len(theirs)} nodes, {refused} refused; {outcome}")
        agrees &= not different and report["nodes"] == len(theirs)
    return agrees


class Words(tf.Module):
    """Strings, a table, variables, a branch, a loop, a dataset, and types that GPUs lack."""

    def __init__(self):
        known = tf.lookup.KeyValueTensorInitializer(["a", "b"], tf.constant([1, 2], tf.int64))
        self.table = tf.lookup.StaticHashTable(known, 0)
        self.weights = tf.Variable(tf.ones([3, 3]))

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
    def serve(self, sentences):
        ids = self.table.lookup(tf.strings.split(tf.strings.lower(sentences)).to_tensor())
        state = tf.reduce_sum(tf.gather(self.weights, ids), 1)
        for _ in tf.range(tf.size(ids)):
            state = tf.tanh(state @ self.weights)
        square = tf.cond(tf.size(ids) > 1, lambda: tf.matmul(ids, ids, True), lambda: ids)
        state = tf.switch_case(tf.size(ids), [lambda: state, lambda: tf.nn.relu(state)])
        doubled = tf.data.Dataset.range(3).map(lambda number: 2 * number)
        return state, square, doubled.reduce(tf.constant(0, tf.int64), tf.add)


def export_models(folder):
    words = Words()
    tf.saved_model.save(words, str(folder / "words"), words.serve)
    traced = words.serve.get_concrete_function().graph.as_graph_def(add_shapes=True)
    tf.io.write_graph(traced, str(folder), "words.pbtxt")
    with tf.Graph().as_default():  # references, colocation, and a loop that is a cycle
        v1.disable_control_flow_v2()
        weights = v1.Variable(tf.ones([2, 2]), use_resource=False)
        _, power = tf.while_loop(lambda i, _: i < 3, lambda i, x: (i + 1, x @ x), (0, weights))
        v1.train.MomentumOptimizer(0.1, 0.9).minimize(tf.reduce_sum(power))
        v1.train.Saver().export_meta_graph(str(folder / "training.meta"), strip_default_attrs=True)
    return [folder / name for name in ("words", "words.pbtxt", "training.meta")]


# Placement


def random_graph(dice):
    graph = tf.Graph()
    with graph.as_default():
        floats, variables = [tf.constant([1.0])], []
        makers = [
            lambda: floats.append(tf.constant([dice.random()])),
            lambda: floats.append(dice.choice(floats) * dice.choice(floats)),
            lambda: floats.append(tf.cast(tf.raw_ops.Shape(input=dice.choice(floats)), tf.float32)),
            lambda: variables.append(tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[1])),
            lambda: tf.raw_ops.VarIsInitializedOp(resource=dice.choice(variables)),
        ]
        for _ in range(12):
            with tf.device(f"/cpu:{dice.randrange(CPUS)}" if dice.random() < 0.4 else ""):
                dice.choice(makers if variables else makers[:-1])()
    graph_def = graph.as_graph_def()
    for _ in range(dice.randrange(3)):
        anchor, node = (graph_def.node[i] for i in sorted(dice.sample(range(12), 2)))
        node.attr["_class"].list.s.append(f"loc:@{anchor.name}".encode())
    return graph_def


def placed_by_session(graph_def):
    """The graph as it ran, and each node's device; None for those if they are in conflict."""
    config = v1.ConfigProto(device_count={"CPU": CPUS})
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = v1.OptimizerOptions.L0
    metadata, options = v1.RunMetadata(), v1.RunOptions(output_partition_graphs=True)
    with tf.Graph().as_default() as graph, v1.Session(config=config) as session:
        tf.import_graph_def(graph_def, name="")
        imported = graph.as_graph_def()  # importing rewrites the devices of colocated nodes
        try:
            session.run(graph.get_operations(), options=options, run_metadata=metadata)
        except tf.errors.InvalidArgumentError:
            return imported, None
    placed = {node.name: node.device for part in metadata.partition_graphs for node in part.node}
    # A session drops unused constants, and adds nodes that send and receive.
    return imported, {node.name: placed[node.name] for node in imported.node if node.name in placed}


def compare_placement(opyard, target, folder):
    different, refused = [], 0
    for seed in range(PLACED_GRAPHS):
        graph_def, theirs = placed_by_session(random_graph(random.Random(seed)))
        (folder / "random.pb").write_bytes(graph_def.SerializeToString())
        report = check(opyard, target, folder / "random.pb")
        ours = {node["node"]: node["device"] for node in report["placement"]}
        refused += theirs is None
        if (theirs is None) != bool(report["warnings"]) or (theirs or {}).items() - ours.items():
            different.append(seed)
    outcome = f"DIFFERENT for seeds {different}" if different else "the same"
    print(f"Placement of {PLACED_GRAPHS} graphs, {refused} with a conflict: {outcome}")
    return not different


def snapshot(opyard, path):
    mapped = Path("/proc/self/maps").read_text().split()
    library = next(word for word in mapped if "/libtensorflow_cc.so" in word)
    subprocess.run([opyard, "snapshot", library, "-o", path], check=True)
    return path


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("opyard", help="the opyard command")
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--target", help="the target of this build (default: a snapshot of it)")
    options = parser.parse_intermixed_args()
    print(f"TensorFlow {tf.__version__}, {'CUDA' if tf.test.is_built_with_cuda() else 'CPU'} build")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        target = options.target or snapshot(options.opyard, folder / "build.target")
        models = options.models or export_models(folder)
        agreements = [compare_verdicts(options.opyard, target, model, folder) for model in models]
        if not options.models:
            agreements.append(compare_placement(options.opyard, target, folder))
    sys.exit(not all(agreements))


if __name__ == "__main__":
    main()
