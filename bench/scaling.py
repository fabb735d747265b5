"""Times the first result of a script, with no disk cache, and of one with ten times the layers."""

import argparse
import json
import tempfile
from pathlib import Path

from run import ROOT, execute

# `{index}` makes a layer differ from all the others.
LAYERS = {
    "equal layers": "x = x + F.gelu(F.layer_norm(x, [64]) @ w) @ w.t()",
    "distinct layers": "x = x + torch.tanh(F.layer_norm(x, [64]) @ w * {index}.5) @ w.t()",
    "one elementwise chain": "x = torch.tanh(x * 0.{index}1 + 1) - x",
    "unrolled recurrence": "x = torch.tanh(x @ w + rows[{index}])",
    "sum of many branches": "x = x + (w * rows[{index}]).sum(1)",
}


def first_result(irc: Path, layer: str, count: int) -> float:
    lines = ["import torch", "import torch.nn.functional as F", "def main(x, w, rows):"]
    lines += [f"    {layer.format(index=index)}" for index in range(count)] + ["    return x"]
    shapes = ["x=f32[16,64]", "w=f32[64,64]", f"rows=f32[{count},64]"]
    with tempfile.NamedTemporaryFile("w", suffix=".py") as script:
        print(*lines, sep="\n", file=script, flush=True)
        command = [irc, "bench", script.name, "--json", "--seconds", 0.001]
        command += [word for shape in shapes for word in ("--shape", shape)]
        return float(json.loads(execute(command, IRJIT_CACHE_DIR="")[0])["compile_ms"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--irc", type=Path, default=ROOT / "build" / "irc")
    parser.add_argument("--layers", type=int, default=50)
    options = parser.parse_args()
    counts = options.layers, 10 * options.layers
    print(f"| graph | {counts[0]} layers, ms | {counts[1]} layers, ms | ratio |")
    print("| --- | --- | --- | --- |")
    for name, layer in LAYERS.items():
        small, large = (first_result(options.irc, layer, count) for count in counts)
        print(f"| {name} | {small:.0f} | {large:.0f} | {large / small:.1f} |", flush=True)


if __name__ == "__main__":
    main()
