"""Saves each architecture in the formats that suit it, and checks irjit's results."""

import warnings
from argparse import ArgumentParser, Namespace

import torch

from bench.architectures import as_archives, as_onnx
from bench.common.options import add_irc, add_models, add_names
from bench.common.process import Failure

FORMATS = ["onnx", "archives"]


def add_options(parser: ArgumentParser) -> None:
    add_names(parser, as_onnx.MODELS | as_archives.MODELS)
    add_irc(parser)
    add_models(parser, "architectures")
    parser.add_argument(
        "--formats", nargs="+", choices=FORMATS, default=FORMATS, help="by default, both"
    )


def run(options: Namespace) -> bool:
    warnings.simplefilter("ignore")
    torch.set_grad_enabled(False)
    outcomes = []
    names = [name for name in options.names if name in as_onnx.MODELS]
    if names and "onnx" in options.formats:
        outcomes.append(as_onnx.check_all(names, options.models / "onnx"))
    names = [name for name in options.names if name in as_archives.MODELS]
    if names and "archives" in options.formats:
        outcomes.append(as_archives.check_all(options.irc, names, options.models / "archives"))
    if not outcomes:
        raise Failure("none of these models is saved in that format")
    return all(outcomes)
