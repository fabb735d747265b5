"""An expression for each operator of PyTorch's OpInfo database, and for a few that it lacks."""

from pathlib import Path
from typing import Any

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.opinfo import core

UNTIMED = "-"


def listed_calls() -> dict[str, str]:
    lines = Path(__file__).with_name("calls.txt").read_text().splitlines()
    pairs = [line.split(" :: ") for line in lines if line and not line.startswith("#")]
    return {name: call for call, names in pairs for name in names.split()}


def usual_call(operator: Any) -> str:
    is_real = torch.float32 in operator.supported_dtypes("cpu")
    if isinstance(operator, core.BinaryUfuncInfo):
        return "$(x, y)" if is_real else "$(integers, indices)"
    if isinstance(operator, core.UnaryUfuncInfo):
        low, high = operator.domain
        if high is not None:
            return "$(unit)"
        return "$(integers)" if not is_real else "$(x)" if low is None else "$(positive + 1)"
    if isinstance(operator, core.ReductionOpInfo):
        return "$(x, dim=1)"
    if isinstance(operator, core.SpectralFuncInfo):
        return "$(x)"
    raise KeyError(f"calls.txt has no line for {operator.full_name}")


def spelled(call: str, function: str) -> str:
    if not function.startswith(("F.", "torch.")):
        call = call.replace(".$", f".{function}")
        function = f"torch.{function}"
    return call.replace("$", function)


def all_calls() -> dict[str, str]:
    listed = listed_calls()
    calls = {}
    for operator in op_db:
        function = operator.name.replace("nn.functional.", "F.")
        name = operator.full_name.replace("nn.functional.", "F.")
        call = listed.get(name) or listed.get(function) or usual_call(operator)
        calls[name] = spelled(call, function)
    functions = {operator.name.replace("nn.functional.", "F.") for operator in op_db}
    others = [name for name in listed if name not in calls and name not in functions]
    calls |= {name: spelled(listed[name], name) for name in others}
    return {name: call for name, call in calls.items() if call != UNTIMED}
