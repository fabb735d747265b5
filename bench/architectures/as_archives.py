"""Checks the architectures as PyTorch's archives: traced, scripted and exported."""

import sys
from collections.abc import Callable
from pathlib import Path

import torch

from bench.architectures.archive_models import ARCHIVE_ARCHITECTURES
from bench.architectures.models import ARCHITECTURES
from bench.common.example import Example, require_accuracy
from bench.common.export import numbered, save_example
from bench.common.irc import Irc
from bench.common.tables import Table

MODELS = ARCHITECTURES | ARCHIVE_ARCHITECTURES


def save(folder: Path) -> None:
    """A form that PyTorch cannot save is left out."""
    torch.manual_seed(0)
    model, inputs = MODELS[folder.name]()
    example = tuple(inputs.values())
    model.eval()
    savers: dict[str, Callable[[Path], object]] = {
        "traced.pt": lambda path: torch.jit.trace(model, example, check_trace=False).save(
            str(path)
        ),
        "scripted.pt": lambda path: torch.jit.script(model).save(str(path)),
        "exported.pt2": lambda path: torch.export.save(torch.export.export(model, example), path),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, saver in savers.items():
        try:
            saver(folder / name)
        except Exception as error:
            (folder / name).unlink(missing_ok=True)
            reason = str(error).strip()[:60]
            print(f"PyTorch cannot save {folder.name} as {name}: {reason!r}", file=sys.stderr)
    save_example(folder, model, numbered(inputs))


def check_all(irc: Irc, names: list[str], folder: Path) -> bool:
    for name in names:
        if not (folder / name / "expected").exists():
            save(folder / name)

    def check(archive: str) -> list[str]:
        path = folder / archive
        example = Example(path.parent)
        error = example.error(irc.outputs(irc.positional_arguments(path, example)))
        require_accuracy(error)
        return [f"{error:.0e}"]

    paths = [path for name in names for path in sorted((folder / name).glob("*.pt*"))]
    archives = [str(path.relative_to(folder)) for path in paths]
    return Table("archive", "error").fill(archives, check) and bool(archives)
