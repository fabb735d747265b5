"""Saves each model, checks irjit's JIT on it at three sizes, and times the last on one thread."""

import os
import sys
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from bench.common.options import add_models, add_names, add_rounds, add_seconds
from bench.common.process import call_apart, execute
from bench.common.tables import Table, number, ratio, update_docs

FILES = {
    "mace": "mace.pt",
    "sevennet": "sevennet.pt",
    "ani": "ani.pt",
    "nequip": "nequip.pt2",
    "fno": "fno.pt2",
}
MACE_SIDES = [4, 6, 8]
# These would each bring a PyTorch of their own, so what else they need is listed too.
PACKAGES = """mace-torch==0.3.17 sevenn==0.13.0 torchani==2.9.0 nequip==0.19.1 neuraloperator==2.0.0
    e3nn==0.6.0 opt-einsum-fx torch-ema torchmetrics lightning pytorch-lightning lightning-utilities
    tensorly-torch torch-geometric"""
NEEDS = """ase matscipy opt-einsum prettytable h5py python-hostlist configargparse GitPython lmdb
    orjson pandas hydra-core requests tensorly wandb ruamel-yaml zencfg configmypy fasteners dirsync
    braceexpand scikit-learn pyarrow zarr<3 psutil aiohttp xxhash tqdm huggingface-hub"""


def add_options(parser: ArgumentParser) -> None:
    add_names(parser, FILES, documented=True)
    add_models(parser, "potentials")
    add_seconds(parser, 0.5)
    add_rounds(parser, 2)


def install(folder: Path) -> None:
    if (folder / "e3nn-for-mace").exists():
        return
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target"]
    execute([*pip, folder / "packages", *NEEDS.split()])
    execute([*pip, folder / "packages", "--no-deps", *PACKAGES.split()])
    execute([*pip, folder / "e3nn-for-mace", "--no-deps", "e3nn==0.4.4"])


def environment(folder: Path, name: str) -> dict[str, str]:
    places = [folder / "e3nn-for-mace"] * (name == "mace") + [folder / "packages"]
    return {
        "PYTHONPATH": os.pathsep.join([os.environ.get("PYTHONPATH", ""), *map(str, places)]),
        "OMP_NUM_THREADS": "1",
        "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1",
    }


def measure(options: Namespace, name: str) -> list[str]:
    arguments = options.models / FILES[name], options.seconds, options.rounds
    ours, theirs = call_apart(
        "bench.potentials.worker:compare", *arguments, **environment(options.models, name)
    )
    peer = "TorchScript" if FILES[name].endswith(".pt") else "eager"
    return [peer, number(ours), number(theirs), ratio(theirs / ours)]


def growth_table(folder: Path) -> Table:
    table = Table("MACE, atoms", "ms an atom", "MB an atom", text_columns=0)
    arguments = folder / FILES["mace"], MACE_SIDES
    for row in call_apart(
        "bench.potentials.worker:mace_growth", *arguments, **environment(folder, "mace")
    ):
        table.add(*map(number, row))
    return table


def run(options: Namespace) -> bool:
    install(options.models)
    table = Table("model", "peer", "irjit, ms", "peer, ms", "speedup", text_columns=2)
    is_complete = table.fill(options.names, partial(measure, options))
    if is_complete and "mace" in options.names:
        table.write("")
        table.text += growth_table(options.models).text
    if options.update_docs and is_complete:
        update_docs("potentials", table.text, ["torch"])
    return is_complete
