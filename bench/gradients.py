"""Checks irc's gradients against PyTorch's, and times forward plus backward on two threads."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from peer import inductor_environment
from run import HERE, ROOT, Failure, execute

NAMES = [
    *("resnet18", "minilm", "lennard_jones", "lennard_jones_cutoff"),
    *("burgers_residual", "training_step"),
]
# torch.compile has no double backward, and takes long to say so.
EAGER_ONLY = {"burgers_residual"}
PEER = [sys.executable, HERE / "gradient_peer.py"]

# The largest error allowed, as a share of each tensor's largest magnitude.
TOLERANCE = 1e-4
# A gradient that is zero in theory, as that of an attention key's bias, is only rounding noise. So
# no magnitude counts as less than this share of the largest gradient's.
NOISE = 1e-4


def arguments_of(folder: Path) -> list[str]:
    return list(json.loads((folder / "arguments.json").read_text()))


def largest_error(irc: Path, folder: Path) -> float:
    expected = {path.name: np.load(path) for path in (folder / "expected").glob("*.npy")}
    sizes = {name: float(np.abs(array).max()) for name, array in expected.items()}
    floor = NOISE * max((sizes[name] for name in sizes if name.startswith("grad_")), default=0)
    worst = 0.0
    with tempfile.TemporaryDirectory() as found:
        execute([irc, "run", *arguments_of(folder), "--output-dir", found])
        for name, array in expected.items():
            error = np.abs(np.load(Path(found) / name) - array).max() / max(sizes[name], floor)
            if not error <= TOLERANCE:
                raise Failure(f"{name} differs from PyTorch by {error:.2g} of its largest value")
            worst = max(worst, float(error))
    return worst


def time_peer(mode: str, folder: Path) -> dict[str, float] | None:
    environment = inductor_environment() if mode == "compile" else {}
    try:
        return dict(json.loads(execute([*PEER, mode, folder], **environment)[0].splitlines()[-1]))
    except Failure as failure:
        print(f"{folder.name}, {mode}: {str(failure).splitlines()[-1]}", file=sys.stderr)
        return None


def measure_row(options: argparse.Namespace, folder: Path) -> list[str]:
    command = [options.irc, "bench", *arguments_of(folder), "--json", "--threads", 2]
    output, peak = execute([*command, "--seconds", 2], IRJIT_CACHE_DIR="")
    ours = json.loads(output)["median_ms"]
    eager = time_peer("eager", folder) if "eager" in options.peers else None
    compiles = "compile" in options.peers and folder.name not in EAGER_ONLY
    compiled = time_peer("compile", folder) if compiles else None
    times = [peer["median_ms"] for peer in (eager, compiled) if peer]
    return [
        f"{ours:.3g}",
        *(f"{peer['median_ms']:.3g}" if peer else "" for peer in (eager, compiled)),
        f"{min(times) / ours:.2f}" if times else "",
        f"{peak:.0f}",
        f"{eager['peak']:.0f} ({eager['growth']:.0f})" if eager else "",
    ]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="WORKLOAD", help=f"default: all of {', '.join(NAMES)}")
    add("--irc", type=Path, default=ROOT / "build" / "irc")
    add("--models", type=Path, default=ROOT / "build" / "gradients", help="where exports are kept")
    add("--peers", nargs="*", choices=["eager", "compile"], default=["eager", "compile"])
    add("--check-only", action="store_true", help="time nothing")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in NAMES]:
        parser.error(f"no such workload: {', '.join(unknown)}")
    return options


def main() -> int:
    options = parse_options()
    folders = [options.models.resolve() / name for name in options.names or NAMES]
    if missing := [folder for folder in folders if not (folder / "arguments.json").exists()]:
        execute([*PEER, "export", *missing])
    columns = ["workload", "error"]
    if not options.check_only:
        columns += ["irjit ms", "eager ms", "torch.compile ms", "ratio"]
        columns += ["irjit MB", "eager MB (without imports)"]
    print("|", " | ".join(columns), "|\n" + "| --- " * len(columns) + "|")
    status = 0
    for folder in folders:
        try:
            cells = [folder.name, f"{largest_error(options.irc, folder):.0e}"]
            cells += [] if options.check_only else measure_row(options, folder)
            print("|", " | ".join(cells), "|", flush=True)
        except Failure as failure:
            print(f"{folder.name}: FAILED: {failure}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
