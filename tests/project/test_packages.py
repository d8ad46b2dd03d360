"""Outside the checkout, programs build from the .deb and from the tarball.

Each also links TensorFlow protobuf code of its own. Without LLVM, the compiler is left out.
"""

import os
import shlex
import shutil
import tempfile
import unittest
from pathlib import Path

from support import OWN_KERNELS_OUTPUT, ROOT, run

HERE = Path(__file__).resolve().parent
CMAKE, CC = os.environ["CMAKE"], os.environ["CC"]
LLVM_FLAGS = shlex.split(os.environ["LLVM_FLAGS"])
HOST_LINE = "The host read Own renamed and 1 more field\n"


class Outside(unittest.TestCase):
    def setUp(self):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.project, self.build = self.scratch / "project", self.scratch / "build"
        shutil.copytree(HERE / "packaged", self.project)
        shutil.copytree(ROOT / "examples/compiler", self.project / "compiler")
        shutil.copy(HERE / "consumer/main.c", self.project)
        shutil.copy(HERE / "consumer/own_kernels.c", self.project)
        protoc = os.environ["PROTOC"], f"--plugin={os.environ['PROTOC_GEN_C']}"
        run(*protoc, f"-I{self.project}", f"--c_out={self.project}", "host.proto")

    def assert_echoes(self, program):
        self.assertEqual(run(program), HOST_LINE + "Echo gave 42\n")

    def assert_compiles(self, program, **environment):
        output = run(program, self.project / "model.pbtxt", **environment)
        self.assertIn(HOST_LINE, output)
        self.assertIn("llvm_0: AddV2 Relu\nThe largest difference is 0.0e+00.", output)

    def run_cmake(self, *arguments):
        """Neither CMake nor a compiler may warn."""
        output = run("sh", "-c", 'exec "$@" 2>&1', "sh", CMAKE, *arguments)
        self.assertNotRegex(output, r"warning:|CMake \w* ?Warning")

    def check_cmake(self, *options):
        self.run_cmake("-S", self.project, "-B", self.build, *options)
        self.run_cmake("--build", self.build, "--parallel", str(len(os.sched_getaffinity(0))))
        self.assert_echoes(self.build / "on_static")
        self.assertEqual(run(self.build / "on_graph"), HOST_LINE + OWN_KERNELS_OUTPUT)
        if LLVM_FLAGS:
            self.assert_compiles(self.build / "compiler/llvm_compare")

    def check_pkg_config(self, prefix):
        def link(sources, *packages):
            search_path = f"{prefix}/lib/pkgconfig:{os.environ.get('PKG_CONFIG_PATH', '')}"
            query = (os.environ["PKG_CONFIG"], "--cflags", "--libs", *packages)
            flags = shlex.split(run(*query, PKG_CONFIG_PATH=search_path))
            own = self.project.glob("host*.c")
            run(CC, "-o", self.scratch / "program", *own, *sources, *flags)
            return self.scratch / "program"

        self.assert_echoes(link([self.project / "main.c"], "opyard-core"))
        if LLVM_FLAGS:
            sources = [*self.project.glob("compiler/*.c"), *LLVM_FLAGS]
            program = link(sources, "opyard", "libprotobuf-c")
            self.assert_compiles(program, LD_LIBRARY_PATH=str(prefix / "lib"))

    def check_tree(self, prefix):
        if os.environ["OPYARD"]:
            self.assertIn("MatMul", run(prefix / "bin/opyard", "ops"))
        self.check_pkg_config(prefix)
        self.check_cmake(f"-DCMAKE_PREFIX_PATH={prefix}")

    def pack(self, generator, pattern):
        config = Path(os.environ["BUILD_DIR"], "CPackConfig.cmake")
        run(os.environ["CPACK"], "--config", config, "-G", generator, "-B", self.scratch)
        [package] = self.scratch.glob(pattern)
        return package


class Packages(Outside):
    @unittest.skipUnless(shutil.which("dpkg-shlibdeps"), "Debian's tools are not installed")
    def test_deb(self):
        package = self.pack("DEB", "opyard_*.deb")
        self.assertRegex(
            run("dpkg-deb", "--field", package, "Depends"), r"libprotobuf-c.*libc6 \(>="
        )
        run("dpkg-deb", "--extract", package, self.scratch / "root")
        self.check_tree(self.scratch / "root/usr")

    def test_tarball(self):
        package = self.pack("TGZ", "opyard-*.tar.gz")
        run("tar", "--extract", "--file", package, "--directory", self.scratch)
        self.check_tree(self.scratch / package.name.removesuffix(".tar.gz"))


if __name__ == "__main__":
    unittest.main()
