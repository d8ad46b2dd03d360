"""opyard run, and the .npy files that it reads and writes."""

import ast
import re
import shutil
import struct
import unittest
from pathlib import Path

from command import CommandTest, field


def attr(name, value):
    return f'attr {{ key: "{name}" value {{ {value} }} }}'


def placeholder(name, dtype="DT_FLOAT", dims=None):
    sizes = " ".join(f"dim {{ size: {size} }}" for size in dims or [])
    shape = attr("shape", f"shape {{ {sizes} }}") if dims else ""
    return (
        f'node {{ name: "{name}" op: "Placeholder" {attr("dtype", f"type: {dtype}")} {shape} }}\n'
    )


def node(name, op, *inputs, dtype="DT_FLOAT"):
    reads = " ".join(f'input: "{source}"' for source in inputs)
    return f'node {{ name: "{name}" op: "{op}" {reads} {attr("T", f"type: {dtype}")} }}\n'


def npy(descr, shape, data, fortran=False, version=1, header=None):
    header = header or repr({"descr": descr, "fortran_order": fortran, "shape": shape})
    length = struct.pack("<H" if version == 1 else "<I", len(header) + 1)
    return b"\x93NUMPY" + bytes([version, 0]) + length + header.encode() + b"\n" + data


def floats(shape, *values):
    return npy("<f4", shape, struct.pack(f"<{len(values)}f", *values))


def parse(data):
    start = 10 + int.from_bytes(data[8:10], "little")
    assert start % 64 == 0
    header = ast.literal_eval(data[10:start].decode())
    return header["descr"], header["shape"], data[start:]


MODEL = (
    placeholder("x", dims=[-1, 2])
    + placeholder("y")
    + node("negated", "Neg", "x")
    + node("sum", "AddV2", "negated", "y")
    + node("square", "Square", "x")
)
EXAMPLES = Path(__file__).resolve().parents[2] / "examples/models"
BOTH = ("-i", "x=x.npy", "-i", "y=y.npy")


class Running(CommandTest):
    def setUp(self):
        super().setUp()
        (self.scratch / "m.pbtxt").write_text(MODEL)
        (self.scratch / "x.npy").write_bytes(floats((1, 2), 1, 2))
        (self.scratch / "y.npy").write_bytes(floats((), 10))

    def assert_holds(self, data, *values):
        self.assertEqual(parse(data), ("<f4", (1, 2), struct.pack("<2f", *values)))

    def test_files_and_times(self):
        outputs = ("--output", "sum=a.npy", "--output", "negated:0=b.npy")
        text = self.output("run", "m.pbtxt", *BOTH, *outputs, "--repeat", "3", "--device", "cpu")
        self.assert_holds((self.scratch / "a.npy").read_bytes(), 9, 8)
        self.assert_holds((self.scratch / "b.npy").read_bytes(), -1, -2)
        self.assertIn("sum: float32 [1,2] -> a.npy\n", text)
        self.assertIn("Over 3 more: median", text)
        rows = re.findall(r"% +(\d+)  CPU:0 +(\S+)", text)
        self.assertEqual(sorted(rows), [("1", "AddV2"), ("1", "Neg")])

    def test_a_device_is_named_as_other_commands_show_it(self):
        for name in ("/cpu:0", "/device:CPU:0", "/job:localhost/replica:0/task:0/device:CPU:0"):
            self.assertIn("CPU:0    Neg", self.output("run", "m.pbtxt", *BOTH, "-d", name))
        remote = "/job:worker/device:CPU:0"
        self.assertIn("not a local device", self.error("run", "m.pbtxt", *BOTH, "-d", remote))

    def test_outputs_are_shown_by_default(self):
        text = self.output("run", "m.pbtxt", *BOTH)
        self.assertIn("sum: float32 [1,2] 9 8\nsquare: float32 [1,2] 1 4\n", text)

    def test_a_name_alone_is_shown(self):
        text = self.output("run", "m.pbtxt", *BOTH, "-o", "negated", "-o", "sum=a.npy")
        self.assertIn("negated: float32 [1,2] -1 -2\nsum: float32 [1,2] -> a.npy\n", text)
        self.assertFalse((self.scratch / "negated").exists())

    def test_only_what_is_needed(self):
        (self.scratch / "m.pbtxt").write_text(MODEL + node("odd", "Unheard", "sum"))
        for inputs in (BOTH, ("-i", "x.npy")):
            self.assert_holds(
                self.run_opyard("run", "m.pbtxt", *inputs, "-o", "square=-").stdout, 1, 4
            )
        self.assertIn("'Unheard'", self.error("run", "m.pbtxt", *BOTH, expect=1))

    def test_feeding_an_inner_tensor(self):
        done = self.run_opyard(
            "run", "m.pbtxt", "-i", "negated=x.npy", "-i", "y=y.npy", "-o", "sum=-"
        )
        self.assert_holds(done.stdout, 11, 12)

    def test_nothing_before_a_fed_tensor_matters(self):
        before = node("odd", "Unheard", "y") + node("after", "AddV2", "odd:1", "negated")
        (self.scratch / "m.pbtxt").write_text(MODEL + before)
        fed = ("run", "m.pbtxt", "-i", "odd:1=y.npy", "-o", "after=-")
        self.assert_holds(self.run_opyard(*fed, "-i", "x=x.npy").stdout, 9, 8)
        self.assert_holds(self.run_opyard(*fed, "-i", "negated=x.npy").stdout, 11, 12)
        self.assertIn("missing: --input x=", self.error(*fed))
        self.assertIn("no tensor 'z'", self.error(*fed, "-i", "z=x.npy"))

    def test_pipes(self):
        model = self.run_opyard("run", "-", "-i", "x.npy", "-o", "square=-", input=MODEL.encode())
        self.assert_holds(model.stdout, 1, 4)
        again = self.run_opyard("run", "m.pbtxt", "-i", "-", "-o", "square=-", input=model.stdout)
        self.assert_holds(again.stdout, 1, 16)

    def test_signatures(self):
        def port(side, name, tensor):
            return field(side, field(1, name) + field(2, field(1, tensor)))

        def graph_node(name, op, key, *inputs):
            dtype = field(5, field(1, key) + field(2, field(6, 1)))
            return field(
                1, field(1, name) + field(2, op) + b"".join(field(3, i) for i in inputs) + dtype
            )

        graph = graph_node("in", "Placeholder", "dtype") + graph_node("out", "Neg", "T", "in")
        ports = port(1, "image", "in:0") + port(2, "scores", "out:0")
        signature = field(5, field(1, "serving_default") + field(2, ports))
        (self.scratch / "saved").mkdir()
        saved = field(1, 1) + field(
            2, field(2, graph + graph_node("save", "Unheard", "T")) + signature
        )
        (self.scratch / "saved" / "saved_model.pb").write_bytes(saved)
        self.assertIn(
            "scores: float32 [1,2] -1 -2", self.output("run", "saved", "-i", "image=x.npy")
        )
        self.assertIn("'serving_default'", self.error("run", "saved", "-s", "other"))

    def test_mistakes_say_what_is_expected(self):
        (self.scratch / "double.npy").write_bytes(npy("<f8", (1, 2), bytes(16)))
        (self.scratch / "flat.npy").write_bytes(floats((2,), 1, 2))
        (self.scratch / "wide.npy").write_bytes(floats((1, 3), 1, 2, 3))
        inputs = "inputs:\n  x: float32 [?,2]\n  y: float32 of any shape\n"
        for arguments, *phrases in [
            ("-i x=x.npy", "missing: --input y=", inputs),
            ("-i z=x.npy", "no tensor 'z'", inputs),
            ("-i x.npy", "--input NAME=x.npy", inputs),
            ("-i x=x.npy -i x:0=x.npy", "given twice"),
            ("-i x=double.npy", "is float32 [?,2]", "holds float64 [1,2]", 'astype("float32")'),
            ("-i x=flat.npy", "holds float32 [2]", "array[None]"),
            ("-i x=wide.npy", "is float32 [?,2]", "holds float32 [1,3]"),
            ("-i x=absent.npy", "'absent.npy'", "No such file"),
            ("-o total=a.npy", "no node 'total'", "outputs:\n  sum\n  square\n"),
            ("-o sum:1=a.npy", "no tensor 'sum:1'", "sum: float32"),
            ("-o a.npy", "--output NAME=a.npy", "square"),
            ("-o sum=a.npy -o square=a.npy", "both go to 'a.npy'"),
            ("-i x=", "NAME=FILE.npy"),
            ("-r -1", "--repeat", "'-1'"),
            ("-d banana", "no device type 'banana'"),
        ]:
            with self.subTest(arguments):
                message = self.error("run", "m.pbtxt", *arguments.split())
                for phrase in phrases:
                    self.assertIn(phrase, message)
        self.assertFalse((self.scratch / "a.npy").exists())

    def test_what_cannot_run(self):
        self.assertIn("no GPU:9", self.error("run", "m.pbtxt", *BOTH, "-d", "GPU:9", expect=1))
        (self.scratch / "y.npy").write_bytes(floats((3,), 1, 2, 3))
        self.assertIn("[3]", self.error("run", "m.pbtxt", *BOTH, expect=1))


class SavedModels(CommandTest):
    def setUp(self):
        super().setUp()
        shutil.copytree(EXAMPLES / "classifier", self.scratch / "saved")
        self.arguments = ("run", "saved", "-i", EXAMPLES / "x.npy")

    def test_variables_are_restored(self):
        text = self.output(*self.arguments, "--tags", "serve")
        self.assertRegex(text, r'label: str \[1\] "dog"\n')
        self.assertRegex(text, r"scores: float32 \[1,2\] 0.4378\d+ 0.5621\d+\n")
        done = self.run_opyard(*self.arguments, "-o", "label=-")
        self.assertEqual(parse(done.stdout), ("|S3", (1,), b"dog"))

    def test_mistakes(self):
        self.assertIn("x: float32 [?,3]", self.error("run", "saved"))
        self.assertIn("Choose tags from: 'serve'", self.error(*self.arguments, "--tags", "train"))
        piped = (self.scratch / "saved/saved_model.pb").read_bytes()
        message = self.error("run", "-", *self.arguments[2:], input=piped, expect=1)
        self.assertIn("the model's folder", message)
        shard = self.scratch / "saved/variables/variables.data-00000-of-00001"
        shard.write_bytes(b"?" + shard.read_bytes()[1:])
        self.assertRegex(self.error(*self.arguments), rf"{shard.name}.*checksum")
        shard.unlink()
        self.assertRegex(self.error(*self.arguments), rf"{shard.name}.*No such file")


class Strings(CommandTest):
    def arguments(self, dims, *inputs, dtype="DT_STRING"):
        model = placeholder("x", dtype, dims) + node("y", "Identity", "x", dtype=dtype)
        (self.scratch / "m.pbtxt").write_text(model)
        return "run", "m.pbtxt", *inputs

    def test_shapes_and_quoting(self):
        (self.scratch / "file").write_bytes(b'\0\x1b"\xff\n')
        for dims, inputs, shown in [
            (None, ["--text", "x=a=b"], '[] "a=b"'),
            (None, ["--text", "so 1=2", "--text", ""], '[2] "so 1=2" ""'),
            ([-1], ["--text", "naïve"], '[1] "naïve"'),
            ([-1, 1], ["--text", "x=a", "--bytes", "x=-"], '[2,1] "a" "piped"'),
            ([1], ["--bytes", "file"], r'[1] "\x00\x1b\"\xff\x0a"'),
            ([1], ["--text", "é" * 101], f'[1] "{"é" * 100}"...'),
        ]:
            with self.subTest(inputs):
                text = self.output(*self.arguments(dims, *inputs), input=b"piped")
                self.assertEqual(text.splitlines()[0], f"y: str {shown}")

    def test_a_last_nul_is_not_dropped(self):
        arguments = self.arguments([1], "--bytes", "-", "--output", "y.npy")
        self.assertIn("ends with a NUL", self.error(*arguments, input=b"a\0"))
        self.assertFalse((self.scratch / "y.npy").exists())

    def test_a_misspelt_attribute_is_named(self):
        arguments = self.arguments([1], "--text", "a")
        model = self.scratch / "m.pbtxt"
        model.write_text(model.read_text().replace('"shape"', '"shap"'))
        self.assertIn(b"Placeholder has no attribute 'shap'", self.run_opyard(*arguments).stderr)
        model.write_text(model.read_text().replace('"shap"', '"novel"'))
        self.assertIn(b"Placeholder has no attribute 'novel'", self.run_opyard(*arguments).stderr)

    def test_mistakes(self):
        self.assertIn("missing: --text x=", self.error(*self.arguments([1])))
        self.assertIn("was given str [1]", self.error(*self.arguments([2], "--text", "a")))
        floats_only = self.arguments([1], "--text", "1", dtype="DT_FLOAT")
        self.assertIn("is float32 [1]", self.error(*floats_only))
        self.assertIn("No such file", self.error(*self.arguments([1], "--bytes", "absent")))


class Arrays(CommandTest):
    def arguments(self, data, dtype):
        model = placeholder("x", dtype) + node("same", "Identity", "x", dtype=dtype)
        (self.scratch / "m.pbtxt").write_text(model)
        (self.scratch / "a=b.npy").write_bytes(data)
        return "run", "m.pbtxt", "-i", "a=b.npy", "-o", "-"

    def test_forms_of_one_array(self):
        plain = struct.pack("<6i", 1, 2, 3, 4, 5, 6)
        old = '{"shape": (2L, 3L), "descr": "<i4", "fortran_order": False}'
        for name, data in {
            "plain": npy("<i4", (2, 3), plain),
            "big-endian": npy(">i4", (2, 3), struct.pack(">6i", 1, 2, 3, 4, 5, 6)),
            "Fortran": npy("<i4", (2, 3), struct.pack("<6i", 1, 4, 2, 5, 3, 6), fortran=True),
            "version 2": npy("<i4", (2, 3), plain, version=2),
            "version 3": npy("<i4", (2, 3), plain, version=3),
            "Python 2": npy("", (), plain, header=old),
        }.items():
            with self.subTest(name):
                done = self.run_opyard(*self.arguments(data, "DT_INT32"))
                self.assertEqual(parse(done.stdout), ("<i4", (2, 3), plain))

    def test_text_becomes_utf8(self):
        data = npy("<U2", (2,), "é\0ab".encode("utf-32-le"))
        done = self.run_opyard(*self.arguments(data, "DT_STRING"))
        self.assertEqual(parse(done.stdout), ("|S2", (2,), "éab".encode()))

    def test_refusals(self):
        good = floats((2,), 1, 2)
        for data, phrase in [
            (b"", "empty"),
            (b"1,2,3\n", "numpy.save"),
            (b"PK\3\4", ".npz"),
            (good[:-1], "cut off"),
            (good[:20], "cut off"),
            (good + good, "more follows"),
            (good.replace(b"shape", b"shapo"), "damaged"),
            (npy("<f4", (-1,), b""), "damaged"),
            (npy("<f4", (2,), bytes(8), version=4), "version"),
            (npy("<f4", (10**12,), b""), "cut off"),
            (npy("<f4", (10**12, 10**12), b""), "too large"),
            (npy("|O", (1,), b"pickle"), "pickled"),
            (npy([("a", "<f4")], (1,), bytes(4)), "named fields"),
            (npy("<M8[s]", (1,), bytes(8)), "'<M8[s]'"),
            (npy("<U1", (1,), b"\0\xd8\0\0"), "Unicode"),
        ]:
            with self.subTest(phrase):
                self.assertIn(phrase, self.error(*self.arguments(data, "DT_FLOAT")))


if __name__ == "__main__":
    unittest.main()
