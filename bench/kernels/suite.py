"""Checks and times loop kernels of many kinds beside eager PyTorch, to find slow ones."""

import statistics
import tempfile
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

import torch

from bench.common.example import relative_error, require_accuracy
from bench.common.irc import saved_input_options
from bench.common.options import add_irc, add_names, add_seconds
from bench.common.tables import Table, number, ratio
from bench.common.timing import median_milliseconds
from bench.kernels import programs

TOLERANCE = 1e-4
# A function, and the shapes of its x and y.
CASES = """
total 1000003
sum_first 4096,768
sum_first 300000,3
sum_first 20000,50
sum_second 64,200,100
sum_second 300000,3
sum_second 100000,10
sum_second 30000,33
max_last 2000,1000
argmax_first 21,65536
argmax_last 64,32000
argmax_last 100000,10
variance_first 4096,256
softmax_first 1024,1024
softmax_second 4,21,128,128
softmax_last 100000,10
softmax_last 20000,49
softmax_last 2364,197
softmax_last 1,50257
log_softmax 256,10000
rms_norm 512,2048 2048
batch_norm 16,64,28,28
batch_norm 4096,256
group_norm 1,128,64,64
normalize 300000,3
cross 300000,3 300000,3
add 300000,3 3
add 100000,7 100000,1
add 64,256,7,7 256,1,1
transpose 1024,1024
transpose 64,197,63
channels_first 480,640,3 3
channels_last 3,480,640
rotary 32,256,64 256,64
stencil 1000,1000
periodic_stencil 1000,1000
max_pool 1,64,112,112
average_pool 1,64,112,112
nearest 1,64,64,64
bilinear 1,64,64,64
pixel_shuffle 1,64,128,128
reflect 1,64,128,128
cumulative_first 1000,1000
cumulative_last 1000,1000
top 64,32000
sort 100,1000
nearest_centre 10000,3 64,3
nearest_centre 2000,32 50,32
gravity 1000,3
positives 1000000
""".strip().splitlines()


def add_options(parser: ArgumentParser) -> None:
    add_names(parser, dict.fromkeys(case.split()[0] for case in CASES))
    add_irc(parser)
    add_seconds(parser, 0.1)
    parser.add_argument("--threads", type=int, default=1, help="by default, 1")


def measure(options: Namespace, case: str) -> tuple[float, float]:
    """The milliseconds of irjit and of PyTorch."""
    name, *shapes = case.split()
    torch.manual_seed(0)
    inputs = [torch.randn([int(size) for size in shape.split(",")]) for shape in shapes]
    call = partial(getattr(programs, name), *inputs)
    with tempfile.TemporaryDirectory() as folder:
        arguments = [programs.__file__, f"--function={name}", f"--threads={options.threads}"]
        arrays = {key: tensor.numpy() for key, tensor in zip("xy", inputs)}
        arguments += saved_input_options(arrays, Path(folder))
        error = relative_error(options.irc.outputs(arguments), [call().numpy()])
        require_accuracy(error, TOLERANCE)
        ours = options.irc.bench(arguments, None, options.seconds).median_ms
    return ours, median_milliseconds(call, options.seconds)


def run(options: Namespace) -> bool:
    torch.set_num_threads(options.threads)
    speedups = []

    def cells(case: str) -> list[str]:
        ours, peer = measure(options, case)
        speedups.append(peer / ours)
        return [number(ours), number(peer), ratio(peer / ours)]

    table = Table("kernel", "irjit, ms", "eager, ms", "speedup")
    is_complete = table.fill([case for case in CASES if case.split()[0] in options.names], cells)
    if speedups:
        table.add("**geometric mean**", "", "", ratio(statistics.geometric_mean(speedups)))
    return is_complete
