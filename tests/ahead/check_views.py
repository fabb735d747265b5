"""Objects for open sizes, whose reshape or contiguous is a view in PyTorch at only some of them.

usage: check_views.py IRC

Each call must give PyTorch's result. It may fail instead only at the sizes that are listed.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from generic_host import CompiledModel, Failure, execute

SIZES = [(2, 4), (2, 6), (1, 6), (4, 4)]
# The body of a function of `y`, and the sizes at which a write would be lost.
PROGRAMS = [
    ("top = y[:, :4].reshape(-1); top *= 2; return y", [(2, 4), (1, 6), (4, 4)]),
    ("top = y.t().reshape(len(y), -1); top[0] = 0; return y", [(1, 6), (4, 4)]),
    ("top = y[:, :4].contiguous(); top *= 2; return top", []),
    ("top = y[:, :4].contiguous(); y[:, 3:] = 0; return top", []),
    ("top = y[:, :4].contiguous(); y += 1; top *= 2; return top", []),
    ("return y + int(y[:, :4].is_contiguous())", []),
    (
        "a, b = y[:, :4].contiguous(), y[:, :4].contiguous(); a.zero_(); return b",
        [(2, 4), (1, 6), (4, 4)],
    ),
    (
        "top = y[:, :4].contiguous() if y.sum() < 1e9 else -y[:, :4]; top.zero_(); return y",
        [(2, 4), (1, 6), (4, 4)],
    ),
    (
        "top = y[:, :4].contiguous()\n    for _ in range(len(y)): top += 1\n    return y",
        [(2, 4), (1, 6), (4, 4)],
    ),
]


def faults_of(irc, body, refused, folder):
    text = f"def main(x):\n    y = x.clone()\n    {body}\n"
    (folder / "model.py").write_text(text)
    execute([irc, "compile", "model.py", "-o", "net.o", "--shape=x=f32[rows,columns]"], folder)
    scope = {}
    exec(text, scope)
    for sizes in SIZES:
        x = torch.rand(sizes)
        try:
            (actual,) = CompiledModel(folder).run({"x": x.numpy()})
        except Failure as failure:
            if sizes not in refused or "would be a view" not in str(failure):
                yield f"{body}: fails at {sizes}: {failure}"
            continue
        if not np.allclose(actual, scope["main"](x).numpy()):
            yield f"{body}: is wrong at {sizes}"


def main():
    torch.manual_seed(0)
    faults = []
    for body, refused in PROGRAMS:
        with tempfile.TemporaryDirectory() as folder:
            faults += faults_of(Path(sys.argv[1]).resolve(), body, refused, Path(folder))
    print(*faults, f"{len(faults)} faults in {len(PROGRAMS)} programs", sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
