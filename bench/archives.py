"""Times models from PyTorch's archives against their ONNX form: archives.py IRC FOLDER [NAME..]

The forms of a model take turns, and each figure is the least of its medians. With the name
`architectures`, it only checks the results of the models that archive_architectures.py has saved.
"""

import json
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

from suite import Workload, load_outputs

NAMES = ("resnet18", "minilm", "lstm", "controlled")
FORMS = ("model.onnx", "model.pt", "model.pt2")
ROUNDS = 20
TIMING = ("--threads=1", "--seconds=0.25", "--json")


def export(folder: Path) -> None:
    import torch
    from archive_modules import build
    from export import save_arrays

    warnings.simplefilter("ignore")
    model, exportable, inputs = build(folder.name)
    example = tuple(inputs.values())
    is_scripted = model is not exportable
    scripted = torch.jit.script(model) if is_scripted else torch.jit.trace(model, example)
    scripted.save(str(folder / "model.pt"))
    torch.export.save(torch.export.export(exportable, example), folder / "model.pt2")
    source = scripted if is_scripted else model
    torch.onnx.export(source, example, folder / "model.onnx", opset_version=18, dynamo=False)
    save_arrays(folder / "inputs", {str(k): tensor for k, tensor in enumerate(example)})
    save_arrays(folder / "expected", {"output_0": model(*example).detach()})


def output_of(*command: object) -> str:
    return subprocess.run(
        list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def arguments_for(irc: Path, workload: Workload, form: str) -> list[object]:
    """Each form has its own names for the inputs, so they are given in order."""
    model = workload.folder / form
    lines = output_of(irc, "inspect", model).splitlines()
    names = [line.split()[1].rstrip(":") for line in lines if line.split()[0] == "input"]
    return [model, *(f"--input={n}={path}" for n, path in zip(names, workload.inputs().values()))]


def error_of(irc: Path, workload: Workload, form: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        output_of(irc, "run", *arguments_for(irc, workload, form), "--output-dir", folder)
        return workload.error(load_outputs(Path(folder)))


def check_architectures(irc: Path, folder: Path) -> bool:
    paths = sorted(folder.glob("*/*ed.pt*"))
    matches = 0
    for path in paths:
        workload = Workload(path.parent)
        error = error_of(irc, workload, path.name)
        matches += error <= workload.tolerance
        print(f"{workload.name}/{path.name}: {error:.0e}", flush=True)
    print(f"{matches} of {len(paths)} match")
    return 0 < matches == len(paths)


def measure(irc: Path, workload: Workload) -> str:
    arguments = {form: arguments_for(irc, workload, form) for form in FORMS}
    errors = [error_of(irc, workload, form) for form in FORMS]
    if max(errors) > workload.tolerance:
        sys.exit(f"{workload.name} differs from PyTorch by {errors}")
    times = dict.fromkeys(FORMS, float("inf"))
    for form in FORMS * ROUNDS:
        report = json.loads(output_of(irc, "bench", *arguments[form], *TIMING))
        times[form] = min(times[form], report["median_ms"])
    onnx, script, exported = times.values()
    cells = [f"{onnx:.3g}", f"{script / onnx:.2f}", f"{exported / onnx:.2f}", f"{max(errors):.0e}"]
    return f"| {' | '.join([workload.name, *cells])} |"


def main() -> None:
    if sys.argv[3:] == ["architectures"]:
        sys.exit(not check_architectures(Path(sys.argv[1]), Path(sys.argv[2])))
    print("| model | .onnx, ms | .pt / .onnx | .pt2 / .onnx | largest error |")
    print("| --- | --- | --- | --- | --- |")
    for name in sys.argv[3:] or NAMES:
        workload = Workload(Path(sys.argv[2]) / name)
        if not (workload.folder / "expected").exists():
            workload.folder.mkdir(parents=True, exist_ok=True)
            export(workload.folder)
        print(measure(Path(sys.argv[1]), workload), flush=True)


if __name__ == "__main__":
    main()
