"""Checks the structure of src/: check_layers.py SRC LAYERS OBJECTS, both lists joined by ";".

The build already keeps a folder from including a later one. This also follows calls, which a
declaration in the wrong header would let through."""

import graphlib
import re
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path

MOST_FUNCTIONS = 40
MOST_C_FILES = 20
# The files at the evaluator's top stand for "".
EVALUATOR_LAYERS = [
    "value",
    "tensor",
    "heap",
    "python",
    "torch",
    "control",
    "state",
    "interpreter",
    "",
]

FUNCTION = re.compile(r"^(?!typedef|extern const)\w[^;{}()=\n]*\w\([^;{}]*[;{]", re.M)
TYPE = re.compile(
    r"^} (\w+);|^struct (\w+) {|^typedef (?!struct \w+ \w+;).*?(\w+)(?:\)?\([^;]*\))?;", re.M
)


def header_faults(source):
    owners = defaultdict(set)
    for header in source.rglob("*.h"):
        name = header.relative_to(source)
        text = re.sub(r"/\*.*?\*/", "", header.read_text(), flags=re.S)
        if (count := len(FUNCTION.findall(text))) > MOST_FUNCTIONS:
            yield f"{name} declares {count} functions"
        for groups in TYPE.findall(re.sub(r"VECTOR\(.*?\)", "vector", text)):
            owners["".join(groups)].add(str(name))
    for name, headers in owners.items():
        if len(headers) > 1:
            yield f"{name} is defined in {' and '.join(sorted(headers))}"


def folder_faults(source):
    for folder, count in Counter(path.parent for path in source.rglob("*.c")).items():
        if count > MOST_C_FILES:
            yield f"{folder.relative_to(source)} has {count} C files"


def read_calls(objects):
    """For each C file, the files whose names it uses."""
    owners, uses = {}, defaultdict(set)
    listing = subprocess.check_output(["nm", "-gPA", *objects], text=True)
    for file, symbol, kind in re.findall(r"\.dir/(?:\./)?src/(.*)\.o: (\S+) (\w)", listing):
        if kind == "U":
            uses[file].add(symbol)
        else:
            owners[symbol] = file
    assert owners, "no object file was read"
    return {file: {owners[s] for s in symbols if s in owners} for file, symbols in uses.items()}


def call_faults(calls, layers):
    def rank(file):
        top, *folders, _ = file.split("/")
        inner = EVALUATOR_LAYERS.index("".join(folders[:1])) if top == "evaluator" else 0
        return layers.index(top), inner

    for caller, callees in calls.items():
        for callee in callees:
            if rank(callee) > rank(caller):
                yield f"{caller} calls {callee}, which is in a later layer"
    outside_control = {
        file: callees for file, callees in calls.items() if re.match("evaluator/(?!control/)", file)
    }
    try:
        graphlib.TopologicalSorter(outside_control).prepare()
    except graphlib.CycleError as error:
        yield f"these call each other in a cycle: {', '.join(error.args[1])}"


def main():
    source, layers, objects = Path(sys.argv[1]), sys.argv[2].split(";"), sys.argv[3].split(";")
    faults = [
        *header_faults(source),
        *folder_faults(source),
        *call_faults(read_calls(objects), layers),
    ]
    print(*faults, sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
