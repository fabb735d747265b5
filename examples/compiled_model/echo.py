"""Adds an echo to a signal. It returns its state, which `--state past=recent` feeds back."""

import torch
from torch import Tensor


def main(block: Tensor, past: Tensor):
    window = torch.cat([past, block])
    mixed = block + 0.5 * window[: block.size(0)]
    recent = window[-past.size(0) :]
    return mixed, recent
