"""opyard check: its three reports, its options, and files as people save them."""

import os
import re
import resource
import shutil
import subprocess
import unittest
from pathlib import Path

from command import CUDA, LIBRARY, OPYARD, PLUGIN, CommandTest, field, fields, varint

ON_GPU = (*CUDA, "--device", "gpu")
IS_SANITIZED = re.search(rb"__[at]san_", subprocess.check_output(["nm", "-Du", LIBRARY]))

GRAPH = """\
# A product that CUDA builds lack, between ops that they have.
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_INT64 } } }
node { name: "negated" op: "Neg" input: "x" attr { key: "T" value { type: DT_INT64 } } }
node {
  name: "product"
  op: "MatMul"
  input: ["negated", "negated"]
  attr { key: "T" value { type: DT_INT64 } }
  experimental_debug_info { original_node_names: "dense/MatMul" }
}
node { name: "result" op: "Abs" input: "product" attr { key: "T" value { type: DT_INT64 } } }
versions { producer: 2000 min_consumer: 12 }
"""
CALL = """
node { name: "call" op: "PartitionedCall" attr { key: "f" value { func { name: "body" } } }
       attr { key: "Tin" value { list {} } } attr { key: "Tout" value { list {} } } }
library { function { signature { name: "body" } node_def { name: "now" op: "Timestamp" } } }
"""
FLOAT = field(6, 1)


def node(name, op, *inputs, device="", **attrs):
    entries = [field(1, key) + field(2, value) for key, value in attrs.items()]
    return field(
        1, field(1, name) + field(2, op) + fields(3, inputs) + field(4, device) + fields(5, entries)
    )


def chain(length, device_of=lambda _: ""):
    links = (
        node(f"n{i}", "Neg", f"n{i - 1}", device=device_of(i), T=FLOAT)
        for i in range(length - 1, 0, -1)
    )
    return b"".join(links) + node("n0", "Placeholder", dtype=FLOAT)


class CheckTest(CommandTest):
    def save(self, contents, name="model.pbtxt"):
        path = self.scratch / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return name

    def boxes(self, picture):
        """The labels' lines, as Graphviz reads them."""
        if not shutil.which("dot"):
            self.skipTest("Graphviz is not installed")
        drawn = subprocess.run(["dot", "-Tsvg"], input=picture, capture_output=True, check=True)
        self.assertEqual(drawn.stderr, b"")
        groups = re.findall(r'class="node">(.*?)</g>', drawn.stdout.decode(), re.DOTALL)
        return [re.findall(r"<text[^>]*>(.*)</text>", group) for group in groups]


class Reports(CheckTest):
    def test_text(self):
        report = self.output("check", self.save(GRAPH), *ON_GPU, expect=1)
        for line in [
            "model.pbtxt: a GraphDef with 4 nodes",
            "1 of 4 nodes cannot run on GPU.",
            "     1  MatMul has no GPU kernel for T=int64",
            "        at:  product",
            "Placement: 1 on CPU:0, 3 on GPU:0; 2 copies between devices.",
            "  GPU:0 -> CPU:0  int64 negated",
        ]:
            self.assertIn(line, report.splitlines())
        self.assertRegex(report, r"fix: GPU has MatMul for T in \{.*\}; or run it on CPU")
        self.assertIn("Every node can run on CPU.", self.output("check", "model.pbtxt", *CUDA))

    def test_json(self):
        report = self.json("check", self.save(GRAPH + CALL), *ON_GPU, "-v", expect=1)
        self.assertEqual((report["nodes"], report["functions"]), (6, 1))
        refused = [
            (item["node"], item["op"], item.get("function")) for item in report["unplaceable"]
        ]
        self.assertEqual(refused[0], ("product", "MatMul", None))
        self.assertEqual(refused[1], ("call", "PartitionedCall", None))
        self.assertEqual(refused[2:], [("now", "Timestamp", "body")])
        self.assertIn(
            "'now' in 'body': Timestamp has no kernel", report["unplaceable"][1]["reason"]
        )
        self.assertEqual([cause["kind"] for cause in report["causes"]][-1], "body")
        self.assertEqual([part["nodes"] for part in report["partitions"]], [2, 4])
        self.assertEqual(
            [copy["reader"]["node"] for copy in report["copies"]], ["product", "result"]
        )
        self.assertTrue(report["placement"][2]["device"].endswith("/device:CPU:0"))

    def test_list_of_ops(self):
        self.assertEqual(
            self.output("check", self.save(GRAPH), "--list-ops"), "Abs,MatMul,Neg,Placeholder\n"
        )
        done = self.run_opyard("check", self.save(GRAPH + CALL), "--list-ops", expect=1)
        self.assertEqual(done.stdout, b"Abs,MatMul,Neg,PartitionedCall,Placeholder,Timestamp\n")
        self.assertIn(b"2 nodes cannot run", done.stderr)
        self.assertIn("--list-ops", self.error("check", "model.pbtxt", "--list-ops", "--json"))

    def test_a_large_file_that_changes_meanwhile(self):
        data = node("x", "NoOp") + field(99, bytes(9 << 20))
        model = self.save(data)
        self.assertEqual(self.json("check", model)["nodes"], 1)
        path = self.scratch / model
        with subprocess.Popen([OPYARD, "check", path], stdout=subprocess.DEVNULL) as checking:
            while checking.poll() is None:
                path.write_bytes(data)
        self.assertIn(checking.returncode, (0, 2))

    def test_many_causes_make_a_short_report(self):
        nodes = (node(f"n{i}", "NoOp", _kernel=field(2, f"label{i}")) for i in range(3000))
        model = self.save(b"".join(nodes))
        self.assertLess(len(self.output("check", model, *CUDA, expect=1).splitlines()), 80)
        self.assertEqual(len(self.json("check", model, *CUDA, expect=1)["causes"]), 3000)

    def test_missing_ops_are_one_list(self):
        ops = ["Timestamp", "NovelOne", "TPUCompilationResult", "NovelTwo", "Timestamp", "NoOpp"]
        model = self.save(b"".join(node(f"n{i}", op) for i, op in enumerate(ops)))
        report = self.json("check", model, expect=1)
        self.assertEqual(
            [(cause["nodes"], cause["problem"]) for cause in report["causes"]],
            [
                (3, "2 ops have no kernel for any device: TPUCompilationResult, Timestamp"),
                (2, "2 ops are not registered: NovelOne, NovelTwo"),
                (1, "no op named 'NoOpp' is registered"),
            ],
        )
        self.assertRegex(report["unplaceable"][0]["reason"], "^Timestamp has no kernel")
        self.assertEqual(
            self.output("check", model, "--list-ops", expect=1),
            "NoOpp,NovelOne,NovelTwo,TPUCompilationResult,Timestamp\n",
        )

    def test_nodes_that_are_pinned_to_the_cpu(self):
        model = self.save(
            b"""
            node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
            node { name: "y" op: "Neg" input: "x" device: "/cpu:0"
                   attr { key: "T" value { type: DT_FLOAT } } }
            """
        )
        self.assertIn(
            "Every node can run on GPU, but the graph pins 1 to the CPU.",
            self.output("check", model, *CUDA, "--device", "GPU"),
        )
        self.assertEqual(self.json("check", model, *CUDA, "--device", "GPU")["pinned"], 1)
        self.assertIn("Every node can run on CPU.", self.output("check", model))

    def test_without_a_target(self):
        model = self.save(node("x", "Timestamp") + node("y", "Novel"))
        report = self.output("check", model, expect=1)
        self.assertIn("opyard's own kernels", report)
        self.assertEqual(report.count("--target tensorflow-cpu or --target tensorflow-cuda"), 1)

    def test_strict(self):
        model = self.save(node("x", "Placeholder", dtype=FLOAT, shapely=field(7, b"")))
        self.assertIn(
            "warning: Placeholder has no attribute 'shapely'", self.output("check", model, *CUDA)
        )
        refusal = self.json("check", model, *CUDA, "--strict", expect=1)["unplaceable"][0]
        self.assertIn("The closest name is 'shape'", refusal["reason"])

    def test_plugin(self):
        model = self.save(
            node("x", "Placeholder", dtype=FLOAT) + node("y", "Sharpen", "x", T=FLOAT)
        )
        self.run_opyard("check", model, *CUDA, expect=1)
        self.run_opyard("check", model, *CUDA, "--plugin", PLUGIN)

    def test_names_stay_text(self):
        name = b'<b>&lt;"\\N\x1b[2J\n\xff\xc3\xa9'
        model = self.save(node(name, "Timestamp"))
        shown = '<b>&lt;"\\N\\x1b[2J\\x0a\\xff\u00e9'
        self.assertIn(f"at:  {shown}\n", self.output("check", model, *ON_GPU, expect=1))
        listed = self.json("check", model, *ON_GPU, expect=1)["unplaceable"][0]["node"]
        self.assertEqual(listed, name.decode(errors="replace"))
        picture = self.run_opyard("check", model, *ON_GPU, "--dot", "-", expect=1).stdout
        self.assertIn("&lt;b&gt;&amp;lt;&quot;\\N\\x1b[2J\\x0a\\xff\u00e9", self.boxes(picture)[0])


class SavedModels(CheckTest):
    def setUp(self):
        super().setUp()
        example = Path(__file__).resolve().parents[2] / "examples/models/classifier"
        shutil.copytree(example, self.scratch / "saved")

    def test_the_list_has_the_ops_that_load_it_and_not_those_that_save_it(self):
        self.assertIn(b"SaveV2", (self.scratch / "saved/saved_model.pb").read_bytes())
        for options in [(), ("--signature", "serving_default")]:
            ops = set(self.output("check", "saved", "--list-ops", *options).strip().split(","))
            self.assertLessEqual({"MatMul", "RestoreV2", "AssignVariableOp"}, ops)
            self.assertNotIn("SaveV2", ops)

    def test_a_missing_shard_is_only_a_warning_for_a_target(self):
        shard = self.scratch / "saved/variables/variables.data-00000-of-00001"
        shard.unlink()
        (cause,) = self.json("check", "saved", expect=1)["causes"]
        self.assertEqual(cause["kind"], "file")
        self.assertIn(shard.name, cause["problem"])
        self.assertEqual(self.json("check", "saved", *CUDA)["warnings"][0]["kind"], "file")


class Pictures(CheckTest):
    def test_a_small_model_shows_each_node(self):
        self.run_opyard("check", self.save(GRAPH), *ON_GPU, "--dot", "out.dot", expect=1)
        picture = (self.scratch / "out.dot").read_bytes()
        self.assertEqual(picture.count(b"1 copy"), 2)
        self.assertIn(["CPU:0", "cannot run on GPU: MatMul", "product"], self.boxes(picture))

    def test_a_large_model_shows_each_kind_of_part(self):
        model = self.save(chain(3000, lambda i: "" if i % 10 else "/cpu:0"))
        picture = self.run_opyard("check", model, *ON_GPU, "--dot", "-").stdout
        self.assertEqual(sum(map(int, re.findall(rb"(\d+) cop", picture))), 598)
        self.assertEqual(
            sorted(lines[0] for lines in self.boxes(picture)),
            ["CPU:0: 299 nodes in 299 parts", "GPU:0: 10 nodes", "GPU:0: 2691 nodes in 299 parts"],
        )

    def test_unlike_parts_share_a_box_in_the_end(self):
        model = self.save(b"".join(node(f"n{i}", f"Novel{i}") for i in range(3000)))
        boxes = self.boxes(self.run_opyard("check", model, *CUDA, "--dot", "-", expect=1).stdout)
        self.assertEqual(len(boxes), 21)
        self.assertEqual(sum(int(re.search(r"(\d+) node", box[0])[1]) for box in boxes), 3000)

    def test_without_a_file_it_goes_to_standard_output(self):
        self.assertRegex(self.output("check", self.save(GRAPH), "--dot", *CUDA), "^digraph")
        self.assertEqual(os.listdir(self.scratch), ["model.pbtxt"])

    def test_a_failure_leaves_the_file(self):
        self.save("before", "out.dot")
        self.error("check", self.save("node {"), "--dot", "out.dot")
        message = self.error(
            "check", self.save(GRAPH), *CUDA, "--dot", "out.dot",
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
        )  # fmt: skip
        self.assertIn("cannot write 'out.dot'", message)
        self.assertEqual((self.scratch / "out.dot").read_text(), "before")
        self.assertEqual(sorted(os.listdir(self.scratch)), ["model.pbtxt", "out.dot"])


class Files(CheckTest):
    def answer(self, model, **options):
        report = self.json("check", model, *ON_GPU, expect=1, **options)
        return report["nodes"], report["unplaceable"], report["partitions"]

    def test_forms_of_one_graph(self):
        expected = self.answer(self.save(GRAPH))
        saved = f"saved_model_schema_version: 1 meta_graphs {{ graph_def {{ {GRAPH} }} }}"
        self.save(saved, "folder/saved_model.pbtxt")
        for model in [
            self.save("\ufeff" + GRAPH.replace("\n", "\r\n"), "windows.pbtxt"),
            self.save(GRAPH.replace("{", ": <").replace("}", ">;").replace('"', "'"), "typed.pb"),
            "folder",
            "folder/saved_model.pbtxt",
        ]:
            with self.subTest(model=model):
                self.assertEqual(self.answer(model), expected)
        self.assertEqual(self.answer("-", input=GRAPH.encode()), expected)
        self.assertEqual(self.answer("/dev/stdin", input=GRAPH.encode()), expected)

    def test_what_is_no_model(self):
        self.save("{}", "layers/config.json")
        for model, message in [
            ("absent.pb", "'absent.pb'.*No such file"),
            ("layers", "folder without saved_model.pb"),
            (self.save("node {\n  name x", "a.pbtxt"), "'a.pbtxt': line 2, column 8"),
            (self.save(chain(3)[:-3], "cut.pb"), "'cut.pb'.*cut off"),
            (self.save(b"PK\3\4", "a.keras"), "Keras.*export"),
            (self.save(b"\x89HDF\r\n\x1a\n", "a.h5"), "Keras HDF5.*export"),
            (self.save(b"\0\0\0\0TFL3", "a.tflite"), "TensorFlow Lite.*SavedModel"),
            (self.save(b"\x08\x09\x3a\x7f", "a.ONNX"), "ONNX.*SavedModel"),
            ("-", "standard input: it is empty"),
        ]:
            with self.subTest(model=model):
                self.assertRegex(self.error("check", model, "--json"), message)

    def test_usage(self):
        self.assertIn("the model is missing", self.error("check"))
        self.assertIn("'GUP'", self.error("check", self.save(GRAPH), *CUDA, "--device", "GUP"))
        for name in ("-", "/dev/stdout"):
            message = self.error("check", "model.pbtxt", "--json", "--dot", name)
            self.assertIn("standard output", message)


def small_machine():
    resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
    resource.setrlimit(resource.RLIMIT_STACK, (512 << 10, 512 << 10))


@unittest.skipIf(IS_SANITIZED, "a sanitizer needs more address space")
class Limits(CheckTest):
    def refusal(self, model):
        return self.error("check", model, *CUDA, preexec_fn=small_machine)

    def test_a_long_chain(self):
        model = self.save(chain(100_000))
        self.assertEqual(
            self.json("check", model, *ON_GPU, preexec_fn=small_machine)["nodes"], 100_000
        )

    def test_weights_of_two_gigabytes(self):
        size = 2**31 - 1000
        # From the inside out: the content, its tensor, the attribute's value, its entry, the node.
        layers = [
            (4, b""),
            (8, b""),
            (2, field(1, "value")),
            (5, field(1, "w") + field(2, "Const")),
        ]
        head = b""
        for number, before in [*layers, (1, b"")]:
            head = before + varint(number << 3 | 2) + varint(len(head) + size) + head
        model = self.save(head)
        os.truncate(self.scratch / model, len(head) + size)
        report = self.json("check", model, *CUDA, expect=1, preexec_fn=small_machine)
        self.assertIn("'dtype'", report["unplaceable"][0]["reason"])
        os.truncate(self.scratch / model, 5 << 30)
        self.assertIn("the limit is 2 GB", self.refusal(model))

    def test_too_many_nodes(self):
        model = self.save(node("x", "NoOp") + field(1, b"") * 10_000_000)
        self.assertIn("more nodes than the limit of 10000000", self.refusal(model))

    def test_too_many_devices(self):
        model = self.save(chain(2000, lambda i: f"/cpu:{i}"))
        self.assertIn("more devices than the limit of 1024", self.refusal(model))

    def test_too_deep(self):
        value = b""
        for _ in range(2000):
            value = field(10, field(2, field(1, "f") + field(2, value)))
        self.assertIn("100 deep", self.refusal(self.save(node("x", "NoOp", f=value))))
        self.assertIn("100 deep", self.refusal(self.save("node { a " + "{ a " * 1_000_000)))


if __name__ == "__main__":
    unittest.main()
