"""OpenVINO, on its own format."""

import tempfile
from pathlib import Path

import openvino as ov

from runtimes.frozen import THREADS, Frozen, Run

SUFFIX = ".xml"


def convert(model: Frozen, to: Path) -> None:
    with tempfile.NamedTemporaryFile(suffix=".pb", dir=to.parent) as file:
        Path(file.name).write_bytes(model.graph_def().SerializeToString())
        converted = ov.convert_model(file.name, output=[f"{name}:0" for name in model.outputs])
    ov.save_model(converted, to, compress_to_fp16=False)


def load(path: Path, model: Frozen) -> Run:
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": THREADS}
    request = ov.Core().compile_model(path, "CPU", settings).create_infer_request()
    for name, value in model.inputs.items():
        request.set_tensor(f"{name}:0", ov.Tensor(value, shared_memory=True))
    return lambda: request.infer(share_outputs=True).to_tuple()
