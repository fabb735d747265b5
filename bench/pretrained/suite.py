"""Downloads the models that are missing, and checks each against ONNX Runtime."""

from argparse import ArgumentParser, Namespace
from functools import partial

from bench.common.options import add_models, add_names
from bench.common.process import export_apart

NAMES = [
    *("minilm", "minilm_int8", "resnet18", "distilgpt2", "whisper_tiny", "t5_small", "vit_base"),
    *("detr_resnet50", "piper"),
]


def add_options(parser: ArgumentParser) -> None:
    add_names(parser, NAMES)
    add_models(parser, "pretrained")
    parser.add_argument("--export-only", action="store_true", help="only write the ONNX files")


def run(options: Namespace) -> bool:
    folders = [options.models / name for name in options.names]
    missing = [folder for folder in folders if not (folder / "model.onnx").exists()]
    export_apart("bench.pretrained.export:save", missing)
    if options.export_only:
        return True

    # These need irjit's Python package, which exporting does not.
    from bench.common.onnx_pair import run_checks
    from bench.pretrained import checks

    return run_checks({each.name: partial(getattr(checks, each.name), each) for each in folders})
