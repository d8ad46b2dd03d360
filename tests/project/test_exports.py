"""The libraries define the functions that the headers declare, and no other global symbol."""

import os
import re
import unittest

from support import declared_functions, run


def defined_symbols(library, *options):
    """Maps each global symbol to its default version, or to ""."""
    listing = run("nm", "--extern-only", "--defined-only", *options, os.environ[library])
    rows = [line.split() for line in listing.splitlines()]
    # The absolute symbols, of type A, are the names of the versions.
    names = [row[2].partition("@@") for row in rows if len(row) == 3 and row[1] != "A"]
    return {name: version for name, _, version in names if "@" not in name}


class Exports(unittest.TestCase):
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        cls.declared = declared_functions()

    def assert_defines_what_is_declared(self, symbols):
        self.assertIn("TFE_Execute", symbols)
        self.assertEqual(
            {"missing": self.declared - set(symbols), "undeclared": set(symbols) - self.declared},
            {"missing": set(), "undeclared": set()},
        )

    def test_shared_library(self):
        self.assert_defines_what_is_declared(defined_symbols("SHARED_LIBRARY", "--dynamic"))

    def test_static_library(self):
        self.assert_defines_what_is_declared(defined_symbols("STATIC_LIBRARY"))

    def test_core_library_defines_nothing_undeclared(self):
        symbols = set(defined_symbols("CORE_LIBRARY"))
        self.assertIn("TFE_Execute", symbols)
        self.assertEqual(symbols - self.declared, set())

    def test_graph_library_lacks_only_gpus_other_hosts_and_the_tester(self):
        symbols = set(defined_symbols("GRAPH_LIBRARY"))
        self.assertEqual(symbols - self.declared, set())
        left_out = re.compile(r"gpu|launch|parallel_device|remote|ServerDef|Alive|_test|_fault_")
        self.assertEqual({n for n in self.declared - symbols if not left_out.search(n)}, set())

    def test_tensorflow_functions_have_tensorflows_symbol_version(self):
        symbols = defined_symbols("SHARED_LIBRARY", "--dynamic")
        versions = {symbols[name] for name in symbols if name.startswith(("TF_", "TFE_"))}
        self.assertEqual(versions, {"VERS_1.0"})

    def test_they_also_have_the_version_of_libtensorflow_cc(self):
        listing = run("nm", "--dynamic", "--defined-only", os.environ["SHARED_LIBRARY"])
        self.assertEqual(
            set(re.findall(r"(\w+)@tensorflow$", listing, re.MULTILINE)),
            {name for name in self.declared if name.startswith(("TF_", "TFE_"))},
        )

    def test_the_archives_have_no_versions(self):
        for library in ("STATIC_LIBRARY", "GRAPH_LIBRARY", "CORE_LIBRARY"):
            self.assertNotIn("@", run("nm", "--defined-only", os.environ[library]))


if __name__ == "__main__":
    unittest.main()
