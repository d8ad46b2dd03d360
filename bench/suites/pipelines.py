"""Models with text, tables, images, audio, state or training, and the ops that they spend time in.

It times those that `scripts/make-models` has put in OPYARD_BENCH_MODELS. An op is a model of one
node, whose inputs are fed.
"""

import os
import statistics
from pathlib import Path

from driver.measure import OPYARD, TENSORFLOW, Figures, Job
from driver.report import duration, print_table, verdict

TITLES = {
    "text_classifier": "TextVectorization and an embedding",
    "table": "StringLookup, Hashing, Discretization",
    "tf_example": "tf.Example with sparse features",
    "detector": "JPEG, resize, non-max suppression",
    "unet": "U-Net",
    "dilated_conv1d": "Dilated Conv1D",
    "conv3d": "Conv3D",
    "mel_front_end": "WAV, STFT, mel",
    "stateful_lstm": "Stateful LSTM",
    "gpt2_generate": "GPT-2's generate()",
    "while_loop_v1": "TensorFlow 1's while_loop",
    "training": "A training step",
}
FOLDER = os.environ.get("OPYARD_BENCH_MODELS")
PRESENT = sorted(path.stem for path in Path(FOLDER).glob("*.examples")) if FOLDER else []
MODELS = [name for name in TITLES if name in PRESENT]
OPS = [name for name in PRESENT if name.startswith("op_") and f"{name}_x10" in PRESENT]

# Of opyard's time over libtensorflow's, and of its own at ten times the input.
MODEL_LIMIT, MEAN_LIMIT, OP_LIMIT, GROWTH_LIMIT = 1.0, 0.6, 1.1, 12.0

JOBS = [
    Job(library, "bench_models", [f"{name}/1"], time_share=share)
    for names, share in [(MODELS, 8), (OPS, 2), ([f"{name}_x10" for name in OPS], 2)]
    for name in names
    for library in (OPYARD, TENSORFLOW)
]


def compared(name: str, figures: Figures) -> tuple[float, list[str]] | None:
    """opyard's time over libtensorflow's, and the cells of both times and of that."""
    ours, theirs = (figures.best(library, f"{name}/1") for library in (OPYARD, TENSORFLOW))
    if not (ours and theirs):
        return None
    return ours / theirs, [duration(ours), duration(theirs), f"{ours / theirs:.2f}"]


def report_models(figures: Figures) -> None:
    found = {name: result for name in MODELS if (result := compared(name, figures))}
    rows = [
        [TITLES[name], *cells, verdict(f"{MODEL_LIMIT}", ratio <= MODEL_LIMIT)]
        for name, (ratio, cells) in found.items()
    ]
    print_table(["Model", "opyard", "libtensorflow", "Ratio", "At most"], rows)
    if len(found) == len(TITLES):
        mean = statistics.geometric_mean(ratio for ratio, _ in found.values())
        print(f"\nGeometric mean {mean:.2f}.", verdict(f"At most {MEAN_LIMIT}", mean <= MEAN_LIMIT))


def op_cells(name: str, figures: Figures) -> list[str] | None:
    small, large = compared(name, figures), compared(f"{name}_x10", figures)
    once, tenfold = (figures.best(OPYARD, f"{name}{size}/1") for size in ("", "_x10"))
    if not (small and large and once and tenfold):
        return None
    return [
        name.removeprefix("op_"),
        *small[1],
        f"{large[0]:.2f}",
        verdict(f"{OP_LIMIT}", max(small[0], large[0]) <= OP_LIMIT),
        f"{tenfold / once:.1f}",
        verdict(f"{GROWTH_LIMIT:g}", tenfold / once <= GROWTH_LIMIT),
    ]


def report(figures: Figures) -> None:
    report_models(figures)
    header = ["Op", "opyard", "libtensorflow", "Ratio", "At 10x", "At most", "Growth", "At most"]
    print_table(header, [cells for name in OPS if (cells := op_cells(name, figures))])
    missing = [name for name in TITLES if name not in MODELS] + ([] if OPS else ["'op_*'"])
    if missing:
        command = f"scripts/make-models FOLDER {' '.join(missing)}"
        print(f"\nNot timed: what `{command}` writes, for OPYARD_BENCH_MODELS=FOLDER.")
