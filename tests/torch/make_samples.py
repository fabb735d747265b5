"""Writes the archives under data/, which test_archives.c reads and the fuzzers start from."""

import io
import json
import zipfile
from pathlib import Path
from typing import List

import torch
from torch import Tensor, nn


class Stateful(nn.Module):
    history: List[int]

    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.tensor([2.0, 3.0]))
        self.register_buffer("total", torch.zeros(2))
        self.last = torch.zeros(2)
        self.calls = 0
        self.history = [1]

    def forward(self, x: Tensor):
        self.calls += 1
        self.total += x
        previous = self.last
        self.last = x * self.weight
        return previous, self.total * self.calls

    @torch.jit.export
    def reset(self, x: Tensor):
        self.calls = 0
        self.total.zero_()

    @torch.jit.export
    def grow(self, x: Tensor) -> int:
        self.history.append(2)
        return len(self.history)


class Exported(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.tensor(2.0))
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x: Tensor, longer: Tensor, scale: int):
        self.calls += 1
        y = torch.cond(x.sum() > 0, lambda v: v + 1, lambda v: v - 1, (x,))
        return y * self.weight * self.calls + longer[1:] * scale


def saved(save, value):
    buffer = io.BytesIO()
    save(value, buffer)
    archive = zipfile.ZipFile(buffer)
    names = [n for n in archive.namelist() if not n.endswith(("debug_pkl", "serialization_id"))]
    return {name.split("/", 1)[1]: archive.read(name) for name in names}


def packed(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(f"model/{name}"), content)
    return buffer.getvalue()


def without_metadata(entry):
    """Stack traces name the folders of the machine that exported."""
    return entry | {"metadata": {}} if "metadata" in entry else entry


def exported_members():
    size = torch.export.Dim("size", max=8)
    example = (torch.ones(2), torch.ones(3), 10)
    shapes = {"x": {0: size}, "longer": {0: size + 1}, "scale": None}
    program = torch.export.export(Exported(), example, dynamic_shapes=shapes).run_decompositions()
    members = saved(torch.export.save, program)
    del members["data/sample_inputs/model.pt"]
    graph = json.loads(members["models/model.json"], object_hook=without_metadata)
    return members | {"models/model.json": json.dumps(graph)}


folder = Path(__file__).with_name("data")
members = exported_members()
pickled_weights = packed(saved(torch.save, Exported().state_dict()))
older = {
    "models/model.json": members["models/model.json"],
    "data/weights/model.pt": pickled_weights,
}
(folder / "stateful.pt").write_bytes(packed(saved(torch.jit.save, torch.jit.script(Stateful()))))
(folder / "exported.pt2").write_bytes(packed(members))
(folder / "pickled_weights.pt2").write_bytes(packed(older))
(folder / "checkpoint.pt").write_bytes(pickled_weights)
