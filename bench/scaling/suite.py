"""Times the first result of a script, with no disk cache, and of one with ten times the layers."""

import tempfile
from argparse import ArgumentParser, Namespace

from bench.common.irc import Irc
from bench.common.options import add_irc, add_names
from bench.common.tables import Table

# `{index}` makes a layer differ from all the others.
LAYERS = {
    "equal_layers": "x = x + F.gelu(F.layer_norm(x, [64]) @ w) @ w.t()",
    "distinct_layers": "x = x + torch.tanh(F.layer_norm(x, [64]) @ w * {index}.5) @ w.t()",
    "elementwise_chain": "x = torch.tanh(x * 0.{index}1 + 1) - x",
    "unrolled_recurrence": "x = torch.tanh(x @ w + rows[{index}])",
    "many_branches": "x = x + (w * rows[{index}]).sum(1)",
}


def add_options(parser: ArgumentParser) -> None:
    add_names(parser, LAYERS)
    add_irc(parser)
    parser.add_argument("--layers", type=int, default=50, help="of the small graph; by default, 50")


def first_result_ms(irc: Irc, layer: str, count: int) -> float:
    lines = ["import torch", "import torch.nn.functional as F", "def main(x, w, rows):"]
    lines += [f"    {layer.format(index=index)}" for index in range(count)] + ["    return x"]
    shapes = ["x=f32[16,64]", "w=f32[64,64]", f"rows=f32[{count},64]"]
    with tempfile.NamedTemporaryFile("w", suffix=".py") as script:
        print(*lines, sep="\n", file=script, flush=True)
        arguments = [script.name, *(f"--shape={shape}" for shape in shapes)]
        return irc.bench(arguments, None, IRJIT_CACHE_DIR="").first_result_ms


def run(options: Namespace) -> bool:
    counts = options.layers, 10 * options.layers

    def cells(name: str) -> list[str]:
        small, large = (first_result_ms(options.irc, LAYERS[name], count) for count in counts)
        return [f"{small:.0f}", f"{large:.0f}", f"{large / small:.1f}"]

    table = Table("graph", *(f"{count} layers, ms" for count in counts), "ratio")
    return table.fill(options.names, cells)
