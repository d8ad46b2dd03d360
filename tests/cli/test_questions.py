"""explain, ops, kernels, devices and audit."""

import os
import unittest

from command import CUDA, PLUGIN, CommandTest, attr_def, op_def


class Explain(CommandTest):
    def test_a_refusal_has_the_cause_the_fix_and_the_candidates(self):
        question = ("explain", "MatMul", "T=int64", "--device", "gpu", *CUDA)
        text = self.output(*question, expect=1)
        self.assertRegex(text, "no GPU kernel for T=int64. GPU has MatMul for T in {float, ")
        self.assertIn("GPU     needs T=half\n", text)
        answer = self.json(*question, expect=1)
        self.assertEqual((answer["cause"], answer["culprit"]), ("attr", "T"))
        self.assertTrue(answer["fix"].endswith("or run it on CPU"))
        self.assertIn(answer["reason"], text)
        self.assertEqual({item["cause"] for item in answer["candidates"]}, {"attr", "device"})
        self.assertIn("goes to CPU:0", self.output(*question, "--soft"))

    def test_the_fix_names_only_real_devices_and_the_nearest_kernels_come_first(self):
        question = ("explain", "Const", "dtype=string", "-d", "gpu", *CUDA)
        self.assertTrue(self.json(*question, expect=1)["fix"].endswith("run it on CPU"))
        text = self.output("explain", "Cast", "SrcT=string", "DstT=half", "-dgpu", *CUDA, expect=1)
        self.assertIn("needs SrcT=double\n", text)
        self.assertNotIn("and DstT", text)

    def test_devices_and_dtypes_as_people_type_them(self):
        for device, dtype in [
            ("GPU:1", "float"),
            ("gpu:1", "tf.float32"),
            ("/gpu:1", "DT_FLOAT"),
            ("/job:localhost/device:gpu:1", "'Float32'"),
        ]:
            with self.subTest(device):
                answer = self.json("explain", "AddV2", f"T={dtype}", "-d", device)
                self.assertTrue(answer["device"].endswith("/device:GPU:1"))

    def test_attributes_without_bearing_may_be_left_out(self):
        answer = self.json("explain", "ConcatV2", "T=half", *CUDA)
        self.assertEqual(answer["left_open"], ["N"])
        self.assertEqual([name[-5:] for name in answer["inputs"]], ["GPU:0", "GPU:0", "CPU:0"])
        self.assertIn("MatMul takes T: {", self.output("explain", "MatMul", expect=1))

    def test_every_type_of_attribute_can_be_given_or_left_out(self):
        kinds = {"int": "-3", "float": "1e-3", "bool": "True", "string": "a b", "type": "half"}
        kinds |= {"shape": "[?, 3]", "tensor": "0", "func": "body"}
        values = kinds | {f"list({kind})": f"[{value}, {value}]" for kind, value in kinds.items()}
        attrs = [attr_def(f"a{i}", kind) for i, kind in enumerate(values)]
        target = self.write_target("kinds", [op_def("Kinds", *attrs)], [])
        for settings in ([], [f"a{i}={value}" for i, value in enumerate(values.values())]):
            answer = self.json("explain", "Kinds", *settings, "-t", target, expect=1)
            self.assertEqual(answer["cause"], "device")  # so the attributes were valid

    def test_slips_get_close_names(self):
        self.assertEqual(self.json("explain", "tf.matmul", expect=1)["close_name"], "MatMul")
        self.assertIn("a slip for 'T'", self.output("explain", "MatMul", "t=float", expect=1))
        verdict = self.json("explain", "MatMul", "T=float", "transposea=true", expect=1)
        self.assertEqual(verdict["close_name"], "transpose_a")
        done = self.run_opyard("explain", "MatMul", "T=float", "transa_a=true")
        self.assertIn(b"no attribute 'transa_a', so it is ignored", done.stderr)
        done = self.run_opyard("explain", "UnicodeScript", expect=1)
        self.assertIn(b"--target tensorflow-cpu", done.stderr)

    def test_bad_values_are_bad_usage(self):
        for line, phrase in [
            ("", "the op is missing"),
            ("T=float MatMul", "the op must come before"),
            ("MatMul float", "NAME=VALUE"),
            ("MatMul T=flaot", "'flaot' is not a dtype"),
            ("MatMul T=float T=half", "given twice"),
            ("MatMul T=float transpose_a=yes", "true or false"),
            ("Conv2D T=float strides=1,x", "'x' is not a whole number"),
            ("MatMul T=float -d GPU:x", "not a device name"),
        ]:
            with self.subTest(line):
                self.assertIn(phrase, self.error("explain", *line.split()))

    def test_a_plug_in_adds_to_a_target(self):
        question = ("explain", "MatMul", "T=half", "-d", "npu", *CUDA)
        self.assertIn("no device type 'npu'", self.error(*question))
        self.assertEqual(self.json(*question, "--plugin", PLUGIN)["kernel"]["origin"], PLUGIN)


class Listings(CommandTest):
    def test_ops_by_name_pattern_and_device(self):
        def names(*arguments):
            return [op["name"] for op in self.json("ops", *arguments, *CUDA)["ops"]]

        self.assertEqual(names("Conv2D"), ["Conv2D"])
        self.assertIn("_FusedConv2D", names("conv2d"))
        self.assertEqual(names("conv?d"), ["Conv2D", "Conv3D"])
        self.assertIn("StringLower", names("string"))
        self.assertNotIn("StringLower", names("--device", "GPU"))
        self.assertIn("closest name is 'MatMul'", self.error("ops", "MatMull", expect=1))

    def test_one_op_in_full(self):
        self.assertEqual(
            self.output("ops", "Sharpen", "--plugin", PLUGIN),
            "Sharpen\n"
            "  inputs   image: T\n"
            "  attrs    T: type\n"
            "  CPU      T=float\n"
            "  GPU      T=float\n",
        )

    def test_kernels_name_their_plug_in(self):
        self.assertEqual(
            self.output("kernels", "Sharpen", "-d", "gpu", "--plugin", PLUGIN),
            f"Sharpen  GPU      T=float; host memory: images; 'Mine' from {PLUGIN}\n",
        )
        self.assertIn("closest name", self.error("kernels", "matmul", expect=1))

    def test_devices_of_the_machine_and_of_a_target(self):
        own = self.json("devices", env={**os.environ, "OPYARD_GPU": "off"})
        self.assertEqual([device["type"] for device in own["devices"]], ["CPU"])
        counts = {
            row["type"]: row["kernels"] for row in self.json("devices", *CUDA)["device_types"]
        }
        self.assertEqual(sum(counts.values()), len(self.output("kernels", *CUDA).splitlines()))

    def test_devices_says_that_a_library_is_missing(self):
        environment = {**os.environ, "OPYARD_GPU": "opencl", "LD_LIBRARY_PATH": str(self.scratch)}
        (self.scratch / "libclblast.so.1").write_bytes(b"")
        cpu, *gpus = self.json("devices", env=environment)["devices"]
        if not gpus:
            self.skipTest("there is no OpenCL device")
        self.assertNotIn("missing_library", cpu)
        self.assertRegex(gpus[0]["missing_library"], "^CLBlast is missing.* slower kernel")
        self.assertIn(gpus[0]["missing_library"], self.output("devices", env=environment))

    def test_devices_says_why_there_is_no_gpu(self):
        hidden = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "OCL_ICD_VENDORS": "/nonexistent"}
        hidden.pop("OCL_ICD_FILENAMES", None)
        for choice, reason in [
            ("off", "^OPYARD_GPU is 'off'$"),
            ("auto", "^(this build has no CUDA|NVIDIA's driver|CUDA could not start)"),
            ("opencl", "^OPYARD_GPU is 'opencl', but .*OpenCL"),
        ]:
            with self.subTest(choice):
                environment = {**hidden, "OPYARD_GPU": choice}
                answer = self.json("devices", env=environment)["no_gpu"]
                self.assertRegex(answer, reason)
                self.assertIn(f"No GPU: {answer}\n", self.output("devices", env=environment))
        self.assertIn("must be", self.error("devices", env={**hidden, "OPYARD_GPU": "cdua"}))

    def test_a_plug_in_adds_devices(self):
        plugin = ("--plugin", os.environ["DEVICE_PLUGIN"])
        self.assertIn("/device:XPU:1  EXAMPLE, worker thread", self.output("devices", *plugin))
        self.assertIn("XPU:0", self.output("explain", "Mul", "T=float", "-d", "xpu", *plugin))
        self.assertIn("No flaws", self.output("audit", *plugin))

    def test_failed_registrations(self):
        plugin, options = ("--plugin", PLUGIN), {"env": {**os.environ, "PLUGIN_FAILS": "1"}}
        for target in ((), CUDA):
            first, second, _ = self.json("audit", *plugin, *target, expect=1, **options)["flaws"]
            self.assertEqual((first["kind"], first["kernel"]["op"]), ("registration", "Blur"))
            self.assertIn("bfloat", first["message"])
            self.assertEqual(second["kernel"]["device_type"], "VPU")
        self.assertIn("bfloat", self.output("explain", "Blur", *plugin, expect=1, **options))
        self.assertIn("99", self.error("explain", "Timestamp", "-d", "VPU", *plugin, **options))
        ops = ("Blur", "Timestamp", "Novel", "Relu7")
        options["input"] = "".join(f"node {{ name: '{op}' op: '{op}' }}" for op in ops).encode()
        causes = self.json("check", "-", *plugin, expect=1, **options)["causes"]
        fixes = {cause["examples"][0]["op"]: cause["fix"] for cause in causes}
        self.assertIn("bfloat", fixes["Blur"])
        self.assertIn("dtype number 99", fixes["Timestamp"])
        self.assertIn("Load the library", fixes["Novel"])
        self.assertRegex(fixes["Relu7"], "closest name .* load the library")

    def test_a_type_with_kernels_is_no_slip(self):
        answer = self.json("explain", "Relu", "T=float", "-d", "NPU", "--plugin", PLUGIN, expect=1)
        self.assertEqual((answer["close_name"], answer["fix"]), (None, "Run it on CPU or GPU"))

    def test_audit(self):
        self.assertIn("No flaws", self.output("audit"))
        (flaw,) = self.json("audit", "--plugin", PLUGIN, *CUDA, expect=1)["flaws"]
        self.assertEqual(flaw["kind"], "host-memory")
        self.assertIn("The closest name is 'image'", flaw["message"])


if __name__ == "__main__":
    unittest.main()
