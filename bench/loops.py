"""Times loops of 10,000 steps on small tensors beside TorchScript, on one thread each."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import loop_programs
import numpy as np
import torch
from peer import median_milliseconds
from run import ROOT, Failure, execute

STEPS = 10_000
TOLERANCE = 1e-4  # of the result's largest magnitude
SHAPES: dict[str, dict[str, tuple[int, ...]]] = {
    "pendulums": {"state": (2, 16)},
    "recurrent": {"signal": (STEPS, 16), "weight": (16, 16)},
    "biquad": {"signal": (STEPS, 2)},
    "descent": {"matrix": (8, 8), "target": (8,)},
}


def measure(irc: Path, name: str, folder: Path) -> str:
    torch.manual_seed(0)
    inputs = {key: torch.randn(shape) for key, shape in SHAPES[name].items()}
    arguments = [loop_programs.__file__, "--function", name, "--input", f"steps={STEPS}"]
    for key, tensor in inputs.items():
        np.save(folder / f"{key}.npy", tensor.numpy())
        arguments += ["--input", f"{key}={folder / key}.npy"]

    function = getattr(loop_programs, name)
    expected = function(*inputs.values(), STEPS).numpy()
    execute([irc, "run", *arguments, "--output-dir", folder])
    error = np.abs(np.load(folder / "output_0.npy") - expected).max() / np.abs(expected).max()
    if not error <= TOLERANCE:
        raise Failure(f"{name} differs from PyTorch by {error:.2g} of the largest value")

    scripted = torch.jit.script(function)
    for _ in range(3):  # TorchScript profiles its first calls, and then optimizes
        scripted(*inputs.values(), STEPS)
    peer = median_milliseconds(lambda: scripted(*inputs.values(), STEPS), 0.5)
    output, _ = execute([irc, "bench", *arguments, "--json", "--threads", 1, "--seconds", 0.3])
    ours = json.loads(output)["median_ms"]
    return f"| {name} | {ours:.3g} | {peer:.3g} | {peer / ours:.0f} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--irc", type=Path, default=ROOT / "build" / "irc")
    options = parser.parse_args()
    torch.set_num_threads(1)
    print("| loop | irjit ms | TorchScript ms | ratio |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        for name in SHAPES:
            try:
                print(measure(options.irc, name, Path(folder)), flush=True)
            except Failure as failure:
                print(f"{name}: FAILED: {failure}", file=sys.stderr)
                return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
