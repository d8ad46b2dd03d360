"""No output replaces an input, and each replaces its own earlier self."""

import os
import shutil
import unittest
from pathlib import Path

from command import LIBRARY, PLUGIN, CommandTest

EXAMPLES = Path(__file__).parents[2] / "examples/models"
RUN = ("run", "dense.pbtxt", "--input", "x.npy")


class OverwritingTest(CommandTest):
    def setUp(self):
        super().setUp()
        shutil.copytree(EXAMPLES, self.scratch, dirs_exist_ok=True)
        shutil.copy(PLUGIN, self.scratch / "plugin.so")
        self.write_target("my.target", [], [])

    def contents(self):
        return {path: path.read_bytes() for path in self.scratch.rglob("*") if path.is_file()}

    def refusal(self, *arguments, **options):
        before = self.contents()
        message = self.error(*arguments, **options)
        self.assertEqual(self.contents(), before)
        return message

    def test_a_file_that_a_glob_made_an_output(self):
        (self.scratch / "broken.pbtxt").write_text("node {")
        shutil.copy(self.scratch / "dense.pbtxt", self.scratch / "model.dot")
        (self.scratch / "link.dot").symlink_to("broken.pbtxt")
        for name, what in [
            ("sentiment.pbtxt", "is a model"),
            ("model.dot", "is a model"),
            ("my.target", "is a target"),
            ("plugin.so", "is a library"),
            ("x.npy", "is a .npy file"),
            ("broken.pbtxt", "holds something else"),
            ("link.dot", "holds something else"),
            ("classifier/variables/variables.index", "holds something else"),
        ]:
            with self.subTest(name):
                message = self.refusal("check", "--dot", name, "dense.pbtxt")
                self.assertIn(f"over '{name}', which {what}", message)
        self.assertIn("is a library", self.refusal("snapshot", "-o", "plugin.so", LIBRARY))
        self.assertIn("is a model", self.refusal(*RUN, "--output", "y=sentiment.pbtxt"))

    def test_an_input_of_the_same_kind(self):
        (self.scratch / "soft.npy").symlink_to("x.npy")
        os.link(self.scratch / "x.npy", self.scratch / "hard.npy")
        for name in ("x.npy", "classifier/../x.npy", "soft.npy", "hard.npy"):
            with self.subTest(name):
                self.assertIn("the input 'x.npy'", self.refusal(*RUN, "--output", name))
        self.assertIn("input", self.refusal("run", "dense.pbtxt", "-o", "x.npy", "--bytes=x.npy"))
        with (self.scratch / "x.npy").open() as piped:
            message = self.refusal(*RUN[:3], "-", "-o", "x.npy", input=None, stdin=piped)
        self.assertIn("the input '-'", message)

    def test_the_files_of_a_saved_model(self):
        assets = self.scratch / "classifier/assets"
        assets.mkdir(exist_ok=True)
        (assets / "empty.txt").touch()
        (assets / "table.npy").symlink_to(self.scratch / "x.npy")
        message = self.refusal("check", "classifier", "--dot", assets / "empty.txt")
        self.assertIn("the input 'classifier/assets/empty.txt'", message)
        self.assertIn("table.npy", self.refusal("run", "classifier", "-o", "scores=x.npy"))
        self.assertIn("of a model", self.refusal("check", "dense.pbtxt", "--dot=saved_model.pb"))

    def test_a_new_file_under_a_name_that_a_loader_looks_for(self):
        shard = "variables.data-00001-of-00002"
        for name in ("saved_model.pbtxt", "keras_metadata.pb", f"variables/{shard}"):
            with self.subTest(name):
                message = self.refusal(*RUN, "--output", f"y=classifier/{name}")
                self.assertIn("the name of a model's file", message)

    def test_two_outputs_in_one_file(self):
        self.assertIn("two outputs", self.refusal(*RUN, "-o", "y=out.npy", "-o", "x=./out.npy"))

    def test_a_trace(self):
        traced = {**os.environ, "OPYARD_TRACE": "dense.pbtxt"}
        self.assertIn("OPYARD_TRACE", self.refusal(*RUN, env=traced))
        before = self.contents()
        done = self.run_opyard(*RUN, env={**traced, "OPYARD_TRACE": "sentiment.pbtxt"})
        self.assertIn(b"will not replace 'sentiment.pbtxt'", done.stderr)
        self.assertEqual(self.contents(), before)
        for _ in range(2):
            self.assertFalse(self.run_opyard(*RUN, env={**traced, "OPYARD_TRACE": "t"}).stderr)

    def test_writing_again(self):
        for command, names in [
            (("check", "classifier", "--dot"), ("picture", "classifier/picture", "stale.dot")),
            ((*RUN, "--output"), ("y=array", "y=stale.npy")),
            (("snapshot", LIBRARY, "-o"), ("snapshot", "stale.target")),
        ]:
            for name in names:
                with self.subTest(name):
                    path = self.scratch / name.removeprefix("y=")
                    if "stale" in name:
                        path.write_text("stale")
                    self.run_opyard(*command, name)
                    first, written = path.stat().st_ino, path.read_bytes()
                    self.run_opyard(*command, name)
                    self.assertNotEqual(path.stat().st_ino, first)
                    self.assertEqual(path.read_bytes(), written)


if __name__ == "__main__":
    unittest.main()
