"""The entry point: python -m bench SUITE [OPTION...]

A suite is a package whose docstring says what it does. Its module `suite` has two functions:
`add_options(parser)`, and `run(options)`, which returns whether all went well. Only the chosen
suite is imported, since each needs other packages.
"""

import argparse
import sys
from importlib import import_module

from bench.common.process import Failure

SUITES = [
    *(
        "inference",
        "gradients",
        "ahead",
        "archives",
        "torch_compile",
        "trees",
        "platforms",
        "numerics",
        "potentials",
    ),
    *("quantized", "streaming", "published"),
    *("kernels", "operators", "loops", "scaling", "soak", "pretrained", "architectures"),
]


def summary(suite: str) -> str:
    return str(import_module(f"bench.{suite}").__doc__)


def choose_suite(arguments: list[str]) -> str:
    listing = "\n".join(f"  {suite:15}{summary(suite)}" for suite in SUITES)
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        usage="%(prog)s SUITE [OPTION...]",
        epilog=f"suites:\n{listing}\n\n'%(prog)s SUITE --help' lists the options of a suite.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("suite", choices=SUITES, metavar="SUITE", help="one of those below")
    return str(parser.parse_args(arguments[:1]).suite)


def main(arguments: list[str]) -> int:
    name = choose_suite(arguments)
    parser = argparse.ArgumentParser(prog=f"python -m bench {name}", description=summary(name))
    try:
        suite = import_module(f"bench.{name}.suite")
        suite.add_options(parser)
        return 0 if suite.run(parser.parse_args(arguments[1:])) else 1
    except ModuleNotFoundError as error:
        print(f"{error}: docs/performance.md says what each suite needs", file=sys.stderr)
    except Failure as failure:
        print(f"FAILED: {failure}", file=sys.stderr)
    return 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
