"""Checks that a loaded model gives the same results once its files are overwritten or cut."""

import tempfile
from pathlib import Path

import irjit
import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

ROWS = np.array([0, 1499])
TABLE = np.arange(1500 * 256, dtype=np.float32).reshape(1500, 256)


def save_onnx(folder, **options):
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "rows"], ["found"])],
        "lookup",
        [helper.make_tensor_value_info("rows", onnx.TensorProto.INT64, ["count"])],
        [helper.make_tensor_value_info("found", onnx.TensorProto.FLOAT, None)],
        [numpy_helper.from_array(TABLE, "table")],
    )
    onnx.save(helper.make_model(graph), folder / "model.onnx", **options)
    return folder / "model.onnx", None


def save_onnx_with_external_data(folder):
    return save_onnx(folder, save_as_external_data=True, location="model.data")


def embedding():
    return torch.nn.Embedding.from_pretrained(torch.from_numpy(TABLE)), (torch.from_numpy(ROWS),)


def save_traced(folder):
    torch.jit.trace(*embedding()).save(folder / "model.pt")
    return folder / "model.pt", None


def save_exported(folder):
    torch.export.save(torch.export.export(*embedding()), folder / "model.pt2")
    return folder / "model.pt2", None


def save_script(folder):
    (folder / "model.py").write_text("def main(rows, table):\n    return table[rows]\n")
    np.savez(folder / "weights.npz", table=TABLE)
    return folder / "model.py", folder / "weights.npz"


def overwrite(folder, keeps_size):
    for path in folder.iterdir():
        path.write_bytes(b"\0" * path.stat().st_size * keeps_size)


def check(save, folder):
    path, weights = save(folder)
    engine = irjit.Engine(cache_folder=folder)
    model, unused = engine.load(path, weights=weights), engine.load(path, weights=weights)
    for keeps_size in (True, True, False):
        np.testing.assert_array_equal(model(ROWS), TABLE[ROWS])
        overwrite(folder, keeps_size)
    np.testing.assert_array_equal(model(ROWS), TABLE[ROWS])
    np.testing.assert_array_equal(unused(ROWS), TABLE[ROWS])


def check_mapping(folder):
    model = irjit.Engine(cache_folder="", map_files=True).load(
        save_onnx_with_external_data(folder)[0]
    )
    np.testing.assert_array_equal(model(ROWS), TABLE[ROWS])
    assert str(folder.resolve() / "model.data") in Path("/proc/self/maps").read_text()


def main():
    for save in save_onnx, save_onnx_with_external_data, save_traced, save_exported, save_script:
        with tempfile.TemporaryDirectory() as folder:
            check(save, Path(folder))
    with tempfile.TemporaryDirectory() as folder:
        check_mapping(Path(folder))


if __name__ == "__main__":
    main()
