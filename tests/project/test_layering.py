"""Each folder includes only from itself, the folders before it and the public headers."""

import re
import unittest

from support import PUBLIC_HEADERS, ROOT

LAYERS = "core proto registry targets attrs runtime graph model ops devices".split()
API_USERS = ["cli", "examples"]
SOURCE_SUFFIXES = {".c", ".h", ".cc", ".cl", ".cu", ".inc"}
INCLUDE_LINE = re.compile(r'^\s*#\s*include\s*([<"][^>"]+[>"])', re.MULTILINE)


def may_include(folder, spelling):
    header = spelling[1:-1]
    source = header.partition("/")[0]
    if ".." in header.split("/"):
        return False
    if header in PUBLIC_HEADERS or source == folder:
        return True
    if source in LAYERS:
        return folder in LAYERS and LAYERS.index(source) < LAYERS.index(folder)
    # The project's own headers are named from the root, so only a system header is left.
    return spelling.startswith("<") and not (ROOT / header).exists()


def is_of_the_example(folder, path, spelling):
    """An example names its own headers plainly, so that its folder can be copied."""
    return folder == "examples" and "/" not in spelling and path.with_name(spelling[1:-1]).exists()


class Layering(unittest.TestCase):
    def test_rule(self):
        for folder, spelling, allowed in [
            ("runtime", '"runtime/plan/plan.h"', True),
            ("runtime", '"core/status.h"', True),
            ("core", '"tensorflow/c/tf_status.h"', True),
            ("core", "<sys/types.h>", True),
            ("cli", "<opyard/opyard.h>", True),
            ("core", '"runtime/plan/plan.h"', False),
            ("core", "<runtime/plan/plan.h>", False),
            ("core", '"core/../runtime/plan.h"', False),
            ("core", '"plan.h"', False),
            ("devices", '"cli/options.h"', False),
            ("cli", '"core/status.h"', False),
            ("examples", '"core/status.h"', False),
            ("include", '"core/status.h"', False),
        ]:
            with self.subTest(folder=folder, include=spelling):
                self.assertEqual(may_include(folder, spelling), allowed)

    def test_sources(self):
        includes = [
            (folder, path, spelling)
            for folder in ["include", *LAYERS, *API_USERS]
            for path in (ROOT / folder).rglob("*")
            if path.suffix in SOURCE_SUFFIXES
            for spelling in INCLUDE_LINE.findall(path.read_text(encoding="utf-8"))
        ]
        self.assertIn("core", {folder for folder, _, _ in includes})
        broken = [
            f"{path.relative_to(ROOT)} may not include {spelling}"
            for folder, path, spelling in includes
            if not may_include(folder, spelling) and not is_of_the_example(folder, path, spelling)
        ]
        self.assertFalse(broken, "\n" + "\n".join(broken))


if __name__ == "__main__":
    unittest.main()
