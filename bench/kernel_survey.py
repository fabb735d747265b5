"""Checks and times loop kernels of many kinds beside eager PyTorch, to find slow ones."""

import argparse
import json
import statistics
import tempfile
from functools import partial
from pathlib import Path

import kernel_programs
import numpy as np
import torch
from peer import median_milliseconds
from run import ROOT, Failure, execute

TOLERANCE = 1e-4  # of the result's largest magnitude
SECONDS = 0.1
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


def measure(options: argparse.Namespace, case: str, folder: Path) -> tuple[float, float]:
    name, *shapes = case.split()
    torch.manual_seed(0)
    inputs = [torch.randn([int(size) for size in shape.split(",")]) for shape in shapes]
    arguments = [kernel_programs.__file__, "--function", name, "--threads", options.threads]
    for key, tensor in zip("xy", inputs, strict=False):
        np.save(folder / f"{key}.npy", tensor.numpy())
        arguments += ["--input", f"{key}={folder / key}.npy"]
    call = partial(getattr(kernel_programs, name), *inputs)
    expected = call().numpy()
    execute([options.irc, "run", *arguments, "--output-dir", folder])
    error = np.abs(np.load(folder / "output_0.npy") - expected).max() / np.abs(expected).max()
    if not error <= TOLERANCE:
        raise Failure(f"{case} differs from PyTorch by {error:.2g} of the largest value")
    output, _ = execute([options.irc, "bench", *arguments, "--json", "--seconds", SECONDS])
    return json.loads(output)["median_ms"], median_milliseconds(call, SECONDS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the functions to time; by default, all")
    parser.add_argument("--irc", type=Path, default=ROOT / "build" / "irc")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    print("| kernel | irjit ms | eager ms | ratio |\n| --- | --- | --- | --- |")
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        for case in CASES:
            if options.names and case.split()[0] not in options.names:
                continue
            ours, peer = measure(options, case, Path(folder))
            ratios.append(peer / ours)
            print(f"| {case} | {ours:.3g} | {peer:.3g} | {peer / ours:.1f} |", flush=True)
    print(f"| geomean | | | {statistics.geometric_mean(ratios):.1f} |")


if __name__ == "__main__":
    main()
