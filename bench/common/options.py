"""The command-line options that several suites take."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Iterable
from pathlib import Path

from bench.common.irc import Irc
from bench.common.process import ROOT


def add_names(parser: ArgumentParser, names: Iterable[str], documented: bool = False) -> None:
    """The cases to run. A `documented` suite can also write its table, but only a whole one."""
    known = list(names)

    def name(text: str) -> str:
        if text not in known:
            raise ArgumentTypeError(f"'{text}' is not one of {', '.join(known)}")
        return text

    group = parser.add_mutually_exclusive_group()
    listing = f"by default, all of {', '.join(known)}"
    group.add_argument("names", nargs="*", type=name, default=known, metavar="NAME", help=listing)
    if documented:
        group.add_argument(
            "--update-docs", action="store_true", help="write the results to docs/performance.md"
        )


def add_irc(parser: ArgumentParser) -> None:
    def irc(text: str) -> Irc:
        if not Path(text).is_file():
            raise ArgumentTypeError(f"{text} does not exist: build it, or name another")
        return Irc(Path(text).resolve())

    default = str(ROOT / "build" / "irc")
    parser.add_argument("--irc", type=irc, default=default, help="by default, build/irc")


def add_models(parser: ArgumentParser, suite: str) -> None:
    parser.add_argument(
        "--models",
        type=lambda text: Path(text).resolve(),
        default=ROOT / "build" / "bench" / suite,
        metavar="FOLDER",
        help=f"where exported models are kept; by default, build/bench/{suite}",
    )


def add_seconds(parser: ArgumentParser, default: float) -> None:
    purpose = "the length of each timing; by default, %(default)s"
    parser.add_argument("--seconds", type=float, default=default, help=purpose)


def add_rounds(parser: ArgumentParser, default: int) -> None:
    def count(text: str) -> int:
        if int(text) < 1:
            raise ArgumentTypeError("there must be at least one round")
        return int(text)

    purpose = "the best round counts; by default there are %(default)s"
    parser.add_argument("--rounds", type=count, default=default, help=purpose)
