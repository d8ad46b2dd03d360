"""The manual's programs and commands print what it shows, and what it names exists."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from support import INCLUDE, ROOT, run

PAGES = {
    path: path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/*.md"))]
}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
# What a command may mention that not every build has.
IS_BUILT = {
    "opyard ": os.environ["OPYARD"],
    "build/release/bin/llvm_compare": os.environ["LLVM_FLAGS"],
    "build/release/lib/libllvm_delegate.so": os.environ["LLVM_FLAGS"],
}
# The manual's own files are held to more warnings than its reader's `cc` would give.
CC = r"""cc() {
  [[ $* == *examples/* ]] || set -- -std=c11 -Wall -Wextra -Wpedantic -Werror "$@"
  command "$CC" "$@"
}
"""


def pattern_of(shown):
    """A line of three dots stands for any lines, and three dots within one for any text."""
    pattern = ""
    for line in shown.splitlines():
        parts = map(re.escape, re.split(r" *\.\.\.", line))
        pattern += r"(?:.*\n)*" if line == "..." else ".*".join(parts) + r"\n"
    return rf"\A{pattern}\Z"


def anchors(text):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", text), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


class Examples(unittest.TestCase):
    def setUp(self):
        """Makes a folder that looks like the repository, with opyard installed beside it."""
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        prefix, build_dir = self.folder / "prefix", os.environ["BUILD_DIR"]
        run(os.environ["CMAKE"], "--install", build_dir, "--prefix", prefix, DESTDIR="")
        (self.folder / "examples").symlink_to(ROOT / "examples")
        (self.folder / "build").mkdir()
        (self.folder / "build/release").symlink_to(build_dir)
        self.environment = {**os.environ, "OPYARD_GPU": "off"}
        paths = {"PATH": "bin", "PKG_CONFIG_PATH": "lib/pkgconfig", "LD_LIBRARY_PATH": "lib"}
        for name, path in paths.items():
            self.environment[name] = f"{prefix / path}:{os.environ.get(name, '')}".rstrip(":")

    def check_command(self, command, shown):
        parts = command.split("--plugin ")
        if any(part.startswith(name) and not IS_BUILT[name] for name in IS_BUILT for part in parts):
            self.skipTest("it is not built")
        done = subprocess.run(
            ["bash", "-c", CC + command],
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertEqual(done.stderr, "")
        self.assertIn(done.returncode, (0, 1) if command.startswith("opyard ") else (0,))
        self.assertRegex(done.stdout, pattern_of(shown), f"\n{done.stdout}")

    def test_commands(self):
        written, compiled = set(), set()
        for page, text in PAGES.items():
            for kind, body in BLOCK.findall(text):
                self.assertIn(kind, ("c", "console", "sh", "text"), f"a block in {page.name}")
                if kind == "c":
                    self.assertRegex(body, r"\A/\* \w+\.c \*/\n", f"a block in {page.name}")
                    name = body.split()[1]
                    (self.folder / name).write_text(body, encoding="utf-8")
                    written.add(name)
                for command, shown in COMMAND.findall(body) if kind == "console" else ():
                    compiled.update(re.findall(r" (\w+\.c) ", command))
                    with self.subTest(page=page.name, command=command):
                        self.check_command(command, shown)
        self.assertIn("scale.c", written)
        self.assertEqual(written, compiled)


class Names(unittest.TestCase):
    def test_links(self):
        for page, text in PAGES.items():
            for link in re.findall(r"\]\((?!https:)([^)]+)\)", BLOCK.sub("", text)):
                path, _, anchor = link.partition("#")
                target = (page.parent / path).resolve() if path else page
                with self.subTest(page=page.name, link=link):
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors(PAGES[target]))

    def test_paths(self):
        folders = {path.name for path in ROOT.iterdir() if path.is_dir()} - {"build"}
        for page, text in PAGES.items():
            for path, folder in re.findall(r"`(([.\w]+)/[-\w./]*)[` ]", text):
                if folder in folders:
                    with self.subTest(page=page.name, path=path):
                        self.assertTrue((ROOT / path).exists())

    def test_identifiers(self):
        """A name may be only the start of some, as `TF_KernelBuilder_` is."""
        headers = "".join(path.read_text(encoding="utf-8") for path in INCLUDE.rglob("*.h"))
        for page, text in PAGES.items():
            prose = text.partition("## Missing functions")[0]
            names = re.findall(r"`((?:TFE?|SE|opyard)_\w+)", prose)
            with self.subTest(page=page.name):
                self.assertEqual({name for name in names if name not in headers}, set())


if __name__ == "__main__":
    unittest.main()
