"""opyard check and opyard run with a plug-in's delegate, which compiles one partition of two."""

import os
import struct
import unittest

from command import CommandTest
from test_run import attr, floats, node, parse, placeholder

WITH_DELEGATE = ("--plugin", os.environ["DELEGATE_PLUGIN"])
NEVER_COMPILES = {**os.environ, "DELEGATE_MUST_NOT_COMPILE": "1"}
MODEL = (
    placeholder("x", dims=[2])
    + node("square", "Mul", "x", "x")
    + node("sum", "AddV2", "square", "x")
    + node("relu", "Relu", "sum")
    + node("tanh", "Tanh", "relu")
    + node("y", "Neg", "tanh")
)


class Delegates(CommandTest):
    def setUp(self):
        super().setUp()
        (self.scratch / "m.pbtxt").write_text(MODEL)
        (self.scratch / "x.npy").write_bytes(floats((2,), -0.5, 30))

    def check(self, *arguments):
        return self.output("check", "m.pbtxt", *WITH_DELEGATE, *arguments, env=NEVER_COMPILES)

    def test_a_check_shows_the_partitions(self):
        self.assertIn(
            "The delegate tiny takes 2 partitions with 4 nodes:\n"
            "  tiny_0: 2 nodes, (float[2]) -> (float[2]): Mul, AddV2\n"
            "  tiny_1: 2 nodes, (float[2]) -> (float[2]): Tanh, Neg\n",
            self.check(),
        )
        self.assertIn(
            "    input   relu:0  float[2]\n"
            "    node    tanh  Tanh\n"
            "    node    y  Neg\n"
            "    output  y:0  float[2]\n",
            self.check("--verbose"),
        )
        self.assertRegex(self.check("--dot"), r'cluster_1 { .*label="tiny_1"; n\d; n\d; }')
        self.assertNotIn("delegate", self.output("check", "m.pbtxt"))

    def test_a_check_and_a_run_agree_in_json(self):
        foreseen = self.json("check", "m.pbtxt", *WITH_DELEGATE)["delegated"]
        self.assertEqual(
            foreseen[0]["inputs"],
            [{"name": "x:0", "dtype": "float", "shape": [2], "constant": False}],
        )
        ran = self.json("run", "m.pbtxt", *WITH_DELEGATE, "-i", "x.npy")
        failures = [each["failure"] for each in ran["delegated"]]
        self.assertEqual(failures, [None, "there is no \033[31mTanh here"])
        self.assertEqual([{**each, "failure": None} for each in ran["delegated"]], foreseen)
        self.assertEqual({row["op"] for row in ran["ops"]} & {"tiny_0", "Mul"}, {"tiny_0"})
        self.assertEqual(
            ran["outputs"], [{"name": "y", "dtype": "float", "shape": [2], "file": None}]
        )

    def test_a_run_says_what_failed_and_still_gives_the_result(self):
        text = self.output("run", "m.pbtxt", *WITH_DELEGATE, "-i", "x.npy", "-o", "y.npy")
        self.assertIn(
            "The delegate tiny compiled 1 partition with 2 nodes. "
            "It failed on 1 partition with 2 nodes, which ran as usual:\n"
            "  tiny_1: 2 nodes, (float[2]) -> (float[2]): Tanh, Neg\n"
            "    failed: there is no \\x1b[31mTanh here\n",
            text,
        )
        data = parse((self.scratch / "y.npy").read_bytes())[2]
        self.assertEqual(struct.unpack("<2f", data), (0, -1))

    def test_many_partitions_are_cut_short(self):
        layers = (
            node(f"n{i}", "Neg", f"r{i}") + node(f"r{i + 1}", "Relu", f"n{i}") for i in range(11)
        )
        (self.scratch / "m.pbtxt").write_text(placeholder("r0") + "".join(layers))
        self.assertIn("(float) -> (float): Neg\n  Left out: 3 more,", self.check())
        self.assertIn("tiny_10:", self.check("-v"))

    def test_a_check_says_why_it_cannot_show_them(self):
        switch = node("switch", "Switch", "y", "p")
        merge = node("merge", "Merge", "switch", "switch:1")[:-2] + attr("N", "i: 2") + "}"
        (self.scratch / "m.pbtxt").write_text(MODEL + placeholder("p", "DT_BOOL") + switch + merge)
        self.assertIn("Not all that delegates take can be shown: a graph with", self.check())
        self.assertIn("Switch", self.json("check", "m.pbtxt", *WITH_DELEGATE)["delegated_problem"])

    def test_json_and_an_output_cannot_share_standard_output(self):
        self.assertIn("cannot both", self.error("run", "m.pbtxt", "-o", "-", "--json"))


if __name__ == "__main__":
    unittest.main()
