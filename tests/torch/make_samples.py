"""Writes the archives under data/, which test_archives.c reads and the fuzzers start from."""

import enum
import io
import json
import zipfile
from pathlib import Path
from typing import List

import torch
from torch import Tensor, nn
from torch.export.pt2_archive._package import package_pt2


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


class Pool(enum.Enum):
    SUM = "sum"
    MEAN = "mean"


class Shared(nn.Module):
    def __init__(self):
        super().__init__()
        self.pool = Pool.SUM
        self.register_buffer("negated", torch.tensor([1 + 2j, 3 + 4j]).conj().imag)
        self.register_buffer("rows", torch.zeros(2, 2))
        self.register_buffer("row", self.rows[1])
        self.last = torch.zeros(2)

    def forward(self, x: Tensor):
        self.rows.add_(x)
        previous = self.last
        self.last = self.rows[0] if self.pool.name == "SUM" else x
        return previous + self.row + self.negated


class Guarded(nn.Module):
    def forward(self, pair, count: int):
        return (
            pair[0] * count if max(count, 2) > pair[1].shape[0] % 3 else pair[0].view(torch.int32)
        )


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


def trimmed(members):
    for name in list(members):
        if name.startswith("data/sample_inputs/"):
            del members[name]
        elif name.startswith("models/"):
            members[name] = json.dumps(json.loads(members[name], object_hook=without_metadata))
    return members


def exported_members():
    size = torch.export.Dim("size", max=8)
    example = (torch.ones(2), torch.ones(3), 10)
    shapes = {"x": {0: size}, "longer": {0: size + 1}, "scale": None}
    program = torch.export.export(Exported(), example, dynamic_shapes=shapes).run_decompositions()
    return trimmed(saved(torch.export.save, program))


def package_members():
    dynamic = torch.export.Dim.DYNAMIC
    example = ([torch.ones(2), torch.ones(4)], 5)
    shapes = ([None, {0: dynamic}], dynamic)
    programs = {
        "model": torch.export.export(Guarded(), example, dynamic_shapes=shapes),
        "linear": torch.export.export(nn.Linear(2, 1), (torch.ones(2),)),
    }
    return trimmed(saved(lambda them, file: package_pt2(file, exported_programs=them), programs))


torch.manual_seed(0)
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
(folder / "shared.pt").write_bytes(packed(saved(torch.jit.save, torch.jit.script(Shared()))))
(folder / "package.pt2").write_bytes(packed(package_members()))
