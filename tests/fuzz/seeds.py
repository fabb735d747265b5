"""Fills FOLDER/TARGET/ with inputs to start from, made of our own files: seeds.py IRC FOLDER"""

import ast
import hashlib
import io
import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnx.parser

TESTS = Path(__file__).resolve().parents[1]
MEMBER_END = b"\n@@@@\n"
SHAPES = {"1d": "2, 2, 3", "3d": "2, 2, 3, 3, 3", "Attention": "1, 2, 4", "bmm": "2, 2, 2"}
SHAPES |= dict.fromkeys(("2d", "onv", "Pool", "shuffle", "rid", "Space", "im2col"), "2, 2, 3, 3")
irc, folder = sys.argv[1], Path(sys.argv[2])


def add(target, content, suffix=""):
    path = folder / target / (hashlib.sha1(content).hexdigest() + suffix)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def names_in(statement):
    return {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}


def small_scripts(path):
    """Each check or entry, after which come only the definitions that it needs."""
    body = ast.parse(path.read_text()).body
    imports = [s for s in body if isinstance(s, (ast.Import, ast.ImportFrom))]
    for entry in body:
        if not getattr(entry, "name", "").startswith(("check_", "main")):
            continue
        wanted, needed = names_in(entry), []
        for statement in reversed(body):
            defined = names_in(statement) if isinstance(statement, ast.Assign) else set()
            if statement is not entry and wanted & (defined | {getattr(statement, "name", "")}):
                wanted |= names_in(statement)
                needed.insert(0, statement)
        yield "\n".join(map(ast.unparse, [*imports, entry, *needed])).encode() + b"\n"


for path in [*TESTS.glob("script/programs/*.py"), *TESTS.glob("cases/*/*.py")]:
    for script in small_scripts(path):
        command = [irc, "dump", add("script", script, ".py"), "--emit", "graph"]
        add("ir_text", subprocess.run(command, capture_output=True).stdout)
add("ir_text", b"entry f\ngraph f(%x): return (%x)\ngraph(): return ()\n")
for path in TESTS.glob("script/data/*.ir"):
    add("ir_text", path.read_bytes())


def call_of(schema):
    """A call with a plausible value for each parameter, whose numbers mutation can change."""
    name, parameters = re.fullmatch(r"(\S+?)\((.*)\) -> .*", schema).groups()
    shape = next((shape for part, shape in SHAPES.items() if part in name), "2, 2")
    arguments = []
    parameters = re.sub(r"=(\[.*?\]|[^,]*)", "=", parameters)
    for kind, parameter, default in re.findall(r"(\w+(?:\(.*?\))?[^\s,]*) (\w+)(=?)", parameters):
        is_index = re.search(
            "ind|ids|target|lens|lengths|shape|axes|pads|sizes|starts|ends", parameter
        )
        tensor = "torch.full([2], 1)" if is_index else f"torch.rand({shape})"
        values = {"Tensor": tensor, "Any": tensor, "int": "1", "float": "0.5", "Scalar": "2"}
        value = values.get(re.search(r"\w+", kind.removeprefix("Union"))[0])
        if default and (
            not value or "Tensor" in kind or parameter in ("dtype", "layout", "memory_format")
        ):
            continue
        value = value or ("False" if kind.startswith("bool") else "'a'")
        is_list = kind.rstrip("?").endswith("[]")
        arguments.append(f"{parameter}={f'[{value}, {value}]' if is_list else value}")
    return f"def main():\n    return torch.ops.{name.replace('::', '.')}({', '.join(arguments)})\n"


for operator in json.loads(subprocess.run([irc, "ops", "--json"], capture_output=True).stdout):
    add("operators", call_of(operator["schema"]).encode())

for path in TESTS.glob("onnx/cases/*.txt"):
    opset = None
    for text in path.read_text().split("\n\n")[1:]:
        if text.startswith("opset "):
            heading, text = text.split("\n", 1)
            opset = heading.split()[1]
        ml = 5 if "TreeEnsemble <" in text else 3
        imports = f'"" : {opset}, "ai.onnx.ml" : {ml}, "com.microsoft" : 1, "local" : 1'
        model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]>\n{text}")
        add("onnx", model.SerializeToString())

for dtype in ("<f4", ">i8", "?", "<f2", ">u2", ">c8"):
    for version in ((1, 0), (2, 0), (3, 0)):
        for array in (
            np.ones((2, 3), dtype, order="F"),
            np.ones((), dtype),
            np.ones((0, 2), dtype),
        ):
            buffer = io.BytesIO()
            np.lib.format.write_array(buffer, array, version)
            add("npy", buffer.getvalue())

for dtype, count in (("F32", 2), ("BF16", 4), ("BOOL", 8), ("I64", 1), ("C64", 1)):
    entry = {"dtype": dtype, "shape": [1, count], "data_offsets": [0, 8]}
    header = json.dumps({"__metadata__": {"a": "b"}, "w": entry}).encode()
    add("safetensors", len(header).to_bytes(8, "little") + header + bytes(8))
add("safetensors", json.dumps({"metadata": {}, "weight_map": {"w": "1.safetensors"}}).encode())

for path in TESTS.glob("torch/data/*.pt*"):
    archive = zipfile.ZipFile(path)
    members = {name.split("/", 1)[1]: archive.read(name) for name in archive.namelist()}
    add(path.suffix[1:], path.read_bytes())
    add(path.suffix[1:], b"".join(f"{n}\n".encode() + c + MEMBER_END for n, c in members.items()))
    for name, content in members.items():
        if name.endswith(".pkl"):
            add("pickle", content)

add("weights", b"irjitwts")
add("cgroup", (TESTS / "fuzz/data/cgroup-both_versions").read_bytes())

for name in ("fuzz/data/loading-three_formats", "torch/data/wrapper.py"):
    add("loading", (TESTS / name).read_bytes())
