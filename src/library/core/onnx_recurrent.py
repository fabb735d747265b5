# What ONNX's recurrent layers share with Microsoft's: activations by name, the LSTM cell, and
# the layout of inputs and outputs.

# The defaults of each activation's parameters. Those that it has come from shared lists, in turn.
GATE_ACTIVATIONS = {
    "Relu": [],
    "Tanh": [],
    "Sigmoid": [],
    "Softsign": [],
    "Softplus": [],
    "LeakyRelu": [0.01],
    "ThresholdedRelu": [1.0],
    "Elu": [1.0],
    "Affine": [1.0, 0.0],
    "ScaledTanh": [None, None],
    "HardSigmoid": [0.2, 0.5],
}


def named_activation(name: str, x: Tensor, parameters) -> Tensor:
    if name == "Affine":
        return x * parameters[0] + parameters[1]
    if name == "ScaledTanh":
        return prim.tanh(x * parameters[1]) * parameters[0]
    if name == "HardSigmoid":
        return torch.ops.onnx.HardSigmoid(x, alpha=parameters[0], beta=parameters[1])
    if name == "Clip":
        return torch.ops.onnx.Clip(x, parameters[0], parameters[1])
    if len(onnx_choice("activation", name, GATE_ACTIVATIONS)) == 1:
        sloped = {
            "LeakyRelu": torch.ops.onnx.LeakyRelu,
            "ThresholdedRelu": torch.ops.onnx.ThresholdedRelu,
            "Elu": torch.ops.onnx.Elu,
        }[name]
        return sloped(x, alpha=parameters[0])
    plain = {
        "Relu": torch.ops.onnx.Relu,
        "Tanh": torch.ops.onnx.Tanh,
        "Sigmoid": torch.ops.onnx.Sigmoid,
        "Softsign": torch.ops.onnx.Softsign,
        "Softplus": torch.ops.onnx.Softplus,
    }[name]
    return plain(x)


def gate_activations(names, defaults: List[str], alphas, betas, clip: Optional[float]):
    """For each direction, a (name, parameters, clip) for each of the cell's activations."""
    supplies = [list([] if values is None else values) for values in [alphas, betas]]
    gates = []
    for name in defaults * 2 if names is None else names:
        parameters = []
        for supply, default in zip(supplies, onnx_choice("activation", name, GATE_ACTIVATIONS)):
            assert len(supply) > 0 or default is not None, f"{name} needs an alpha and a beta"
            parameters.append(supply.pop(0) if len(supply) > 0 else default)
        gates.append((name, parameters, clip))
    return [gates[: len(defaults)], gates[len(defaults) :]]


def activate_gate(gate, x: Tensor) -> Tensor:
    name, parameters, clip = gate
    return named_activation(
        name, x if clip is None else torch.ops.onnx.Clip(x, -clip, clip), parameters
    )


def onnx_recurrence(
    cell, X: Tensor, multiply, width: int, bias, lengths, initial, direction: str, layout: int
):
    def project(side: int, x: Tensor) -> Tensor:
        return plus_optional(multiply(side, x), None if bias is None else bias[side])

    orders = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
    reversals = onnx_choice("direction", direction, orders)
    x = transpose(X, 0, 1) if layout else X
    empty = new_zeros(X, [x.shape[1], width])
    if lengths is not None:
        lengths = checked_lengths(lengths, len(x))
    starts = [
        [empty if state is None else select(state, layout, side) for state in initial]
        for side in range(len(reversals))
    ]
    outputs, finals = recurrent_layer(cell, project, x, starts, reversals, lengths)
    # The specification is silent on a row of no steps. ONNX Runtime gives it zeros.
    has_run = prim.tensor(len(x) > 0, torch.bool) if lengths is None else unsqueeze(lengths > 0, 1)
    stacks = [
        stack([prim.select(has_run, final[part], 0.0) for final in finals], layout)
        for part in range(len(initial))
    ]
    y = stack(outputs, 1)
    return tuple([prim.permute(y, [2, 0, 1, 3]) if layout else y] + stacks)


def hidden_width(R: Tensor, axis: int, hidden_size: Optional[int], direction: str) -> int:
    assert len(R) == (2 if direction == "bidirectional" else 1), (
        f"the direction '{direction}' does not suit the weight {prim.describe(R)}"
    )
    assert hidden_size is None or hidden_size == R.size(axis), (
        f"hidden_size does not match the weight {prim.describe(R)}"
    )
    return R.size(axis)


def summed_biases(B: Optional[Tensor]) -> Optional[Tensor]:
    return None if B is None else unflatten(B, 1, [2, -1]).sum(1)


LSTM_GATES = ["Sigmoid", "Tanh", "Tanh"]


def lstm_cell_of(gates, recall, P: Optional[Tensor], input_forget: int):
    def peep(side: int, gate: int, x: Tensor, memory: Tensor) -> Tensor:
        return x if P is None else x + chunk(P[side], 3)[gate] * memory

    def cell(side: int, x: Tensor, states):
        f, g, h = gates[side]
        hidden, memory = states
        admit, emit, keep, candidate = chunk(x + recall(side, hidden), 4, 1)
        admit = activate_gate(f, peep(side, 0, admit, memory))
        keep = 1 - admit if input_forget else activate_gate(f, peep(side, 2, keep, memory))
        memory = keep * memory + admit * activate_gate(g, candidate)
        emit = activate_gate(f, peep(side, 1, emit, memory))
        return named_activation(h[0], memory, h[1]) * emit, memory

    return cell
