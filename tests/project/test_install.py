"""An install tree that has been moved serves pkg-config and find_package."""

import os
import re
import shlex
import tempfile
import unittest
from pathlib import Path

from support import OWN_KERNELS_OUTPUT, PUBLIC_HEADERS, ROOT, run

CONSUMER = Path(__file__).resolve().parent / "consumer"
# Names of functions: engines and drivers, loops, and kernels with and without engines.
STANDARD_CODE = [
    r"cpu_(copy|map|cast|gather|reduce|multiply|slide|scatter)$",
    r"gpu_(copy|map|multiply|run)$",
    r"(AddV2|Relu|adam)_float",
    r"compute_(fill|transpose|slice|bitcast|update)$",
    r"lapack_",
]


def functions_in(file):
    return set(re.findall(r" [tT] (\w+)", run("nm", "--defined-only", file)))


def needed_libraries(program):
    """Their names up to ".so"."""
    return set(re.findall(r"\(NEEDED\).*\[(.+?)\.so", run("readelf", "--dynamic", program)))


class Install(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.scratch = Path(cls.enterClassContext(tempfile.TemporaryDirectory())).resolve()
        cls.first_prefix, cls.prefix = cls.scratch / "installed", cls.scratch / "moved"
        build_dir = os.environ["BUILD_DIR"]
        run(os.environ["CMAKE"], "--install", build_dir, "--prefix", cls.first_prefix, DESTDIR="")
        cls.first_prefix.rename(cls.prefix)
        cls.lib = cls.prefix / "lib"

    def pkg_config(self, *arguments):
        search_path = f"{self.lib}/pkgconfig:{os.environ.get('PKG_CONFIG_PATH', '')}"
        flags = run(
            os.environ["PKG_CONFIG"], "--cflags", "--libs", *arguments, PKG_CONFIG_PATH=search_path
        )
        return shlex.split(flags)

    def build(self, flags, source="main.c"):
        program = self.scratch / self.id()
        run(os.environ["CC"], "-std=c11", CONSUMER / source, "-o", program, *flags)
        return program

    def assert_runs(self, program, **environment):
        self.assertEqual(run(program, **environment), "Echo gave 42\n")

    def assert_runs_on_core_alone(self, program):
        self.assert_runs(program)
        self.assert_needs_only_basics(program)

    def assert_runs_on_graph_alone(self, program):
        self.assertEqual(run(program), OWN_KERNELS_OUTPUT)
        self.assert_needs_only_basics(program)

    def assert_needs_only_basics(self, program):
        libraries = {name for name in needed_libraries(program) if not name.startswith("ld-")}
        self.assertLessEqual(libraries, {"libc", "libm", "libprotobuf-c"})

    def test_pkg_config_shared(self):
        program = self.build(self.pkg_config("opyard"))
        self.assertIn("libopyard", needed_libraries(program))
        self.assert_runs(program, LD_LIBRARY_PATH=str(self.lib))

    def test_pkg_config_static(self):
        flags = self.pkg_config("--static", "opyard")
        program = self.build(["-l:libopyard.a" if flag == "-lopyard" else flag for flag in flags])
        self.assertNotIn("libopyard", needed_libraries(program))
        self.assert_runs(program)

    def test_pkg_config_core(self):
        for options in ([], ["--static"]):
            with self.subTest(options=options):
                self.assert_runs_on_core_alone(self.build(self.pkg_config(*options, "opyard-core")))

    @unittest.skipUnless(os.environ["CC_ID"] == "GNU", "the size is stated for GCC")
    def test_a_stripped_program_on_the_core_is_small(self):
        program = self.build(["-s", *self.pkg_config("opyard-core")])
        self.assert_runs_on_core_alone(program)
        self.assertLessEqual(program.stat().st_size, 400_000)

    def test_pkg_config_graph(self):
        program = self.build(["-s", *self.pkg_config("opyard-graph")], "own_kernels.c")
        self.assert_runs_on_graph_alone(program)
        if os.environ["CC_ID"] == "GNU":
            self.assertLessEqual(program.stat().st_size, 4_500_000)

    def test_the_graph_library_has_no_standard_kernel_or_engine(self):
        # Only GNU ld has dropped the unused code from the archive already.
        flags = [] if os.environ["CC_ID"] == "GNU" else ["-Wl,--gc-sections"]
        program = self.build([*flags, *self.pkg_config("opyard-graph")], "own_kernels.c")
        kept, everything = functions_in(program), functions_in(self.lib / "libopyard.a")
        self.assertIn("compute_const", kept)
        for pattern in STANDARD_CODE:
            with self.subTest(pattern=pattern):
                matching = set(filter(re.compile(pattern).match, everything))
                self.assertTrue(matching)
                self.assertEqual(matching & kept, set())

        listed = (ROOT / "cmake/GraphLibrary.cmake").read_text().partition("set(structural_ops")[2]
        ops = re.sub("#.*", "", listed).partition(")")[0].split()
        self.assertEqual(set(run(program, "--list").split()), set(ops))
        # Such a call would go through a NULL table, unless the kernel tests for that.
        row = re.compile(rf'\bOP\w*\(\s*"({"|".join(ops)})"')
        for path in ROOT.glob("ops/**/*.c"):
            if row.search(code := path.read_text()) and "kernel_engines(context) ?" not in code:
                self.assertNotRegex(code, "engines|kernel_fill|kernel_parallel_for", path)

    def test_find_package(self):
        build_dir = self.scratch / "consumer"
        run(
            os.environ["CMAKE"],
            "-S",
            CONSUMER,
            "-B",
            build_dir,
            f"-DCMAKE_PREFIX_PATH={self.prefix}",
        )
        run(os.environ["CMAKE"], "--build", build_dir)
        self.assertIn("libopyard", needed_libraries(build_dir / "on_opyard"))
        self.assert_runs(build_dir / "on_opyard")
        self.assert_runs_on_core_alone(build_dir / "on_core")
        self.assert_runs_on_graph_alone(build_dir / "on_graph")

    def test_tensorflows_names_are_the_one_library(self):
        for name in ("libtensorflow.so.2", "libtensorflow_framework.so.2", "libtensorflow_cc.so.2"):
            with self.subTest(name=name):
                self.assertTrue(
                    (self.lib / "opyard/compat" / name).samefile(self.lib / "libopyard.so")
                )

    def build_plugin_beside_impostors(self):
        """It needs each of TensorFlow's names, and its run path has other libraries of them."""
        folder, compiler = self.scratch / "impostors", os.environ["CC"]
        folder.mkdir()
        (folder / "versions").write_text("tensorflow { global: *; };")
        shared = (compiler, "-shared", "-fPIC", f"-I{ROOT}/include", "-Wl,--no-as-needed")
        impostor = folder / "impostor.o"
        run(*shared, "-c", CONSUMER / "impostor.c", "-o", impostor)
        names = ("libtensorflow_cc.so.2", "libtensorflow.so.2", "libtensorflow_framework.so.2")
        libraries = [folder / name for name in (*names, "_pywrap_tensorflow_internal.so")]
        for library in libraries:
            flags = f"-Wl,-soname,{library.name},--version-script,{folder}/versions"
            run(*shared, impostor, flags, "-o", library)
        plugin, flags = folder / "plugin.so", f"-Wl,--disable-new-dtags,-rpath,{folder}"
        run(
            *shared,
            CONSUMER / "plugin.c",
            *libraries,
            self.lib / "libopyard.so",
            flags,
            "-o",
            plugin,
        )
        return plugin

    def test_a_plugin_that_needs_tensorflow_gets_the_programs_own_opyard(self):
        plugin, program = self.build_plugin_beside_impostors(), self.scratch / "load_plugin"
        static = self.pkg_config("--static", "opyard")
        links = {
            "shared": [*self.pkg_config("opyard"), f"-Wl,-rpath,{self.lib}"],
            "static": ["-rdynamic", *("-l:libopyard.a" if f == "-lopyard" else f for f in static)],
        }
        for name, flags in links.items():
            with self.subTest(link=name):
                run(os.environ["CC"], CONSUMER / "load_plugin.c", "-o", program, *flags)
                self.assertEqual(run(program, plugin), "1 kernel\n")
        run(os.environ["CC"], CONSUMER / "load_plugin.c", "-o", program, *links["static"][1:])
        self.assertIn("KernelBuilder", run(program, plugin))  # which it does not export
        if os.environ["OPYARD"]:
            listing = run(self.prefix / "bin/opyard", "kernels", "Abs", "--plugin", plugin)
            self.assertIn("VENDOR", listing)

    @unittest.skipUnless(os.environ["OPYARD"], "the command is not built")
    def test_the_command_finds_its_library_targets_and_reader(self):
        opyard, snapshot = self.prefix / "bin/opyard", self.scratch / "own.target"
        self.assertIn("GPU", run(opyard, "ops", "MatMul", "--target", "tensorflow-cuda"))
        run(opyard, "snapshot", self.lib / "libopyard.so", "-o", snapshot)
        self.assertIn("0 lost, 0 gained", run(opyard, "diff", "opyard", snapshot))

    def test_a_static_link_has_the_shipped_targets(self):
        program = self.scratch / "load"
        source = """#include <opyard/opyard.h>
            int main(void) { return !opyard_registry_load("tensorflow-cuda", NULL); }"""
        flags = self.pkg_config("--static", "opyard")
        flags = ["-l:libopyard.a" if flag == "-lopyard" else flag for flag in flags]
        run(os.environ["CC"], "-xc", "-", "-xnone", "-o", program, *flags, stdin=source)
        run(program)
        self.assertNotIn(b"TensorFlow 2.", (self.lib / "libopyard_core.a").read_bytes())

    def test_every_public_header_is_installed(self):
        for header in PUBLIC_HEADERS:
            folder = "include/opyard/compat" if header.startswith("tensorflow/") else "include"
            with self.subTest(header=header):
                self.assertTrue((self.prefix / folder / header).is_file())

    def test_no_file_of_a_real_tensorflow_can_be_overwritten(self):
        paths = [str(path.relative_to(self.prefix)) for path in self.prefix.rglob("*")]
        self.assertEqual(
            [path for path in paths if "opyard" not in path and "tensorflow" in path], []
        )
        self.assertEqual(os.listdir(self.prefix / "include"), ["opyard"])

    def test_package_files_name_no_folder_of_the_build(self):
        files = [*self.lib.rglob("*.pc"), *self.prefix.rglob("*.cmake")]
        self.assertTrue(files)
        for path in files:
            for folder in (ROOT, os.environ["BUILD_DIR"], self.first_prefix):
                with self.subTest(file=path.name, folder=folder):
                    # Only where a path begins: a checkout may be as short as /opyard.
                    self.assertNotRegex(
                        path.read_text(), rf'([\s"=;]|-[IL]){re.escape(str(folder))}\b'
                    )


if __name__ == "__main__":
    unittest.main()
