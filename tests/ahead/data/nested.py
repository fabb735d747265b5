"""Functions whose inputs are dicts, tuples and lists."""

from typing import NamedTuple

from torch import Tensor


class Box(NamedTuple):
    low: Tensor
    high: Tensor


def inertia(data: dict[str, Tensor], pair: tuple[list[Tensor], float]):
    total = (data["positions"].square().sum(1) * data["atom.masses"]).sum()
    return {"inertia": (total + pair[0][0] - pair[0][1]) * pair[1]}


def extent(boxes: dict[int, Box], options):
    return (boxes[7].high - boxes[7].low) * options["scales"][1]
