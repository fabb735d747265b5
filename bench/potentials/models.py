"""Third-party models, each saved by its own tools.

A builder writes the file. It returns the model as PyTorch runs it, and the arguments of 3 calls.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch

Built = tuple[Callable[..., Any], list[tuple[Any, ...]]]

CUTOFF = 5.0
SMALL_CRYSTALS = [(2, 2, 1), (3, 2, 1), (2, 2, 2)]  # cells of 8 atoms


def crystals(repeats: Sequence[tuple[int, int, int]]) -> Iterator[tuple[Any, ...]]:
    """Silicon carbide: its atoms, and each pair's two ends, cell shift and vector."""
    from ase.build import bulk
    from ase.neighborlist import neighbor_list

    for seed, counts in enumerate(repeats):
        atoms = bulk("SiC", "zincblende", a=5.43, cubic=True).repeat(counts)
        atoms.rattle(0.12, seed=seed)
        first, second, shifts, vectors = map(torch.tensor, neighbor_list("ijSD", atoms, CUTOFF))
        yield atoms, torch.stack([first, second]), shifts.double(), vectors


def mace_calls(repeats: Sequence[tuple[int, int, int]]) -> list[tuple[Any, ...]]:
    calls = []
    for atoms, edges, shifts, _ in crystals(repeats):
        cell, count = torch.tensor(atoms.cell.array), len(atoms)
        data = {
            "positions": torch.tensor(atoms.positions),
            "node_attrs": torch.eye(2).double()[torch.tensor(atoms.numbers == 14).long()],
            "edge_index": edges,
            "shifts": shifts @ cell,
            "unit_shifts": shifts,
            "cell": cell,
            "batch": torch.zeros(count, dtype=torch.long),
            "ptr": torch.tensor([0, count]),
        }
        calls.append((data, torch.ones(count).double(), True))
    return calls


def mace(path: str) -> Built:
    """The file for LAMMPS: energy, forces and virial in f64."""
    from e3nn import o3
    from e3nn.util import jit
    from mace import modules
    from mace.calculators import LAMMPS_MACE

    torch.set_default_dtype(torch.float64)
    model = modules.ScaleShiftMACE(
        atomic_inter_scale=1.0,
        atomic_inter_shift=0.0,
        r_max=CUTOFF,
        num_bessel=8,
        num_polynomial_cutoff=5,
        max_ell=3,
        interaction_cls=modules.interaction_classes["RealAgnosticResidualInteractionBlock"],
        interaction_cls_first=modules.interaction_classes["RealAgnosticInteractionBlock"],
        num_interactions=2,
        num_elements=2,
        hidden_irreps=o3.Irreps("128x0e+128x1o"),
        MLP_irreps=o3.Irreps("16x0e"),
        atomic_energies=np.array([-1.0, -2.0]),
        avg_num_neighbors=28.0,
        atomic_numbers=[6, 14],
        correlation=3,
        gate=torch.nn.functional.silu,
        use_reduced_cg=False,
    )
    jit.compile(LAMMPS_MACE(model.eval())).save(path)
    return torch.jit.load(path), mace_calls(SMALL_CRYSTALS)


def sevennet(path: str) -> Built:
    """SevenNet-0, with its published weights. The host differentiates its energy."""
    from sevenn.scripts.deploy import deploy
    from sevenn.util import pretrained_name_to_path

    deploy(pretrained_name_to_path("7net-0"), path)
    files: dict[str, Any] = {"chemical_symbols_to_index": ""}
    model = torch.jit.load(path, _extra_files=files)
    symbols = files["chemical_symbols_to_index"].decode().split()
    calls = []
    for atoms, edges, _, vectors in crystals(SMALL_CRYSTALS):
        data = {
            "x": torch.tensor([symbols.index(symbol) for symbol in atoms.symbols]),
            "edge_index": edges,
            "edge_vec": vectors.float().requires_grad_(),
            "num_atoms": torch.tensor([len(atoms)]),
            "nlocal": torch.tensor([len(atoms)]),
        }
        calls.append((data,))
    return model, calls


def ani(path: str) -> Built:
    """On periodic water. It finds its own neighbours, and the host differentiates its energy."""
    from ase.build import molecule
    from torchani.arch import simple_ani

    model = simple_ani(["H", "C", "N", "O"], "wb97x-631gd", strategy="pyaev", self_energies="zero")
    torch.jit.script(model.eval().requires_grad_(False)).save(path)
    calls = []
    for seed, repeats in enumerate([(4, 3, 3), (4, 4, 3), (4, 4, 4)]):
        water = molecule("H2O", cell=[3.1] * 3, pbc=True).repeat(repeats)
        water.rattle(0.1, seed=seed)
        water.wrap()
        positions = torch.tensor(water.positions).float()[None].requires_grad_()
        cell = torch.tensor(water.cell.array).float()
        calls.append(((torch.tensor(water.numbers)[None], positions), cell, torch.ones(3).bool()))
    return torch.jit.load(path), calls


def nequip(path: str) -> Built:
    """make_fx records the forces and the stress, and torch.export saves them."""
    from nequip.utils.global_state import set_global_state

    set_global_state()
    from nequip.data._key_registry import get_dynamic_shapes
    from nequip.model import PresetNequIPGNNModel
    from nequip.nn.compile import ListInputOutputWrapper
    from nequip.scripts._compile_utils import ASE_OUTPUTS, PAIR_NEQUIP_INPUTS
    from nequip.utils.compile import prepare_model_for_compile
    from nequip.utils.fx import nequip_make_fx

    names = PAIR_NEQUIP_INPUTS
    model = PresetNequIPGNNModel(
        preset="S",
        seed=0,
        model_dtype="float32",
        r_max=CUTOFF,
        type_names=["C", "Si"],
        avg_num_neighbors=28.0,
    )
    model = ListInputOutputWrapper(model.eval(), names, ASE_OUTPUTS)
    model = prepare_model_for_compile(model, torch.device("cpu"))
    calls = []
    for atoms, edges, shifts, _ in crystals(SMALL_CRYSTALS):
        kinds, cell = torch.tensor(atoms.numbers == 14).long(), torch.tensor(atoms.cell.array)
        calls.append((torch.tensor(atoms.positions), edges, kinds, cell[None], shifts))
    sizes = {
        "graph": torch.export.Dim.STATIC,
        "node": torch.export.Dim("atoms", min=2),
        "edge": torch.export.Dim("edges", min=2),
    }
    graph = nequip_make_fx(model, dict(zip(names, copy.deepcopy(calls[0]))), names)
    program = torch.export.export(graph, calls[0], dynamic_shapes=get_dynamic_shapes(names, sizes))
    torch.export.save(program, path)
    return model, calls


def fno(path: str) -> Built:
    """neuraloperator's Fourier neural operator, whose weights are complex."""
    from neuralop.models import FNO

    operator = FNO(n_modes=(16, 16), in_channels=3, out_channels=1, hidden_channels=32)
    model = torch.nn.Sequential(operator).eval().requires_grad_(False)
    calls = [(torch.randn(1, 3, 128, 128),) for _ in range(3)]
    torch.export.save(torch.export.export(model, calls[0]), path)
    return model, calls


MODELS = {
    "mace.pt": mace,
    "sevennet.pt": sevennet,
    "ani.pt": ani,
    "nequip.pt2": nequip,
    "fno.pt2": fno,
}
