"""Checks each form of a model against PyTorch, and times the forms in turns on one thread."""

from argparse import ArgumentParser, Namespace
from functools import partial

from bench.common.example import Example, require_accuracy
from bench.common.options import add_irc, add_models, add_names, add_rounds, add_seconds
from bench.common.process import export_apart
from bench.common.tables import Table, number, update_docs
from bench.common.timing import best_of_rounds

NAMES = ("resnet18", "minilm", "lstm", "controlled")
FORMS = ("model.onnx", "model.pt", "model.pt2")


def add_options(parser: ArgumentParser) -> None:
    add_names(parser, NAMES, documented=True)
    add_irc(parser)
    add_models(parser, "archives")
    add_seconds(parser, 0.25)
    add_rounds(parser, 20)


def measure(options: Namespace, name: str) -> list[str]:
    irc, example = options.irc, Example(options.models / name)

    def median_ms(arguments: list[object]) -> float:
        return irc.bench(arguments, 1, options.seconds).median_ms

    timers = []
    for form in FORMS:
        arguments = irc.positional_arguments(example.folder / form, example)
        require_accuracy(example.error(irc.outputs(arguments)), subject=f"the result of {form}")
        timers.append(partial(median_ms, arguments))
    onnx, scripted, exported = best_of_rounds(timers, options.rounds)
    return [number(onnx), f"{scripted / onnx:.2f}", f"{exported / onnx:.2f}"]


def run(options: Namespace) -> bool:
    folders = [options.models / name for name in options.names]
    missing = [folder for folder in folders if not (folder / "expected").exists()]
    export_apart("bench.archives.export:export", missing)
    table = Table("model", ".onnx, ms", ".pt / .onnx", ".pt2 / .onnx")
    is_complete = table.fill(options.names, partial(measure, options))
    if options.update_docs and is_complete:
        update_docs("archives", table.text, ["torch"])
    return is_complete
