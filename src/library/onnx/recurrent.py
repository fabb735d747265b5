# RNN, GRU and LSTM. One driver projects all inputs at once and then steps a cell through time.
# A cell takes (direction, projected input, states) and returns the new states, hidden first.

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


@helper
def named_activation(name: str, x: Tensor, parameters) -> Tensor:
    if name == "Affine":
        return x * parameters[0] + parameters[1]
    if name == "ScaledTanh":
        return prim.tanh(x * parameters[1]) * parameters[0]
    if name == "HardSigmoid":
        return HardSigmoid(x, alpha=parameters[0], beta=parameters[1])
    if name == "Clip":
        return Clip(x, parameters[0], parameters[1])
    if len(onnx_choice("activation", name, GATE_ACTIVATIONS)) == 1:
        sloped = {"LeakyRelu": LeakyRelu, "ThresholdedRelu": ThresholdedRelu, "Elu": Elu}[name]
        return sloped(x, alpha=parameters[0])
    plain = {
        "Relu": Relu,
        "Tanh": Tanh,
        "Sigmoid": Sigmoid,
        "Softsign": Softsign,
        "Softplus": Softplus,
    }[name]
    return plain(x)


@helper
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


@helper
def activate_gate(gate, x: Tensor) -> Tensor:
    name, parameters, clip = gate
    return named_activation(name, x if clip is None else Clip(x, -clip, clip), parameters)


@helper
def step_through_time(cell, side: int, is_reversed: bool, projected: Tensor, states, lengths):
    steps = projected.shape[0]
    outputs = new_zeros(projected, [steps] + prim.shape(states[0]))
    for step in range(steps):
        time = steps - 1 - step if is_reversed else step
        updated = cell(side, projected[time], states)
        if lengths is None:
            outputs[time] = updated[0]
            states = updated
        else:
            is_running = unsqueeze(lengths > time, 1)
            outputs[time] = prim.select(is_running, updated[0], 0.0)
            states = tuple([prim.select(is_running, new, old) for new, old in zip(updated, states)])
    # The specification is silent on a row of no steps. ONNX Runtime gives it zeros.
    has_run = prim.tensor(steps > 0, torch.bool) if lengths is None else unsqueeze(lengths > 0, 1)
    states = [prim.select(has_run, state, 0.0) for state in states]
    return [outputs] + list(states)


@helper
def product_with(weights: Tensor):
    """A function of (direction, x) that multiplies by that direction's weights."""

    def product(side: int, x: Tensor) -> Tensor:
        return linear(x, weights[side])

    return product


@helper
def run_recurrent(
    cell, X: Tensor, project, width: int, bias, lengths, initial, direction: str, layout: int
):
    orders = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
    inputs = transpose(X, 0, 1) if layout else X
    empty = new_zeros(X, [inputs.shape[1], width])
    if lengths is not None:
        lengths = checked_lengths(lengths, inputs.shape[0])
    sides = []
    for side, is_reversed in enumerate(onnx_choice("direction", direction, orders)):
        projected = plus_optional(project(side, inputs), None if bias is None else bias[side])
        states = [empty if state is None else select(state, layout, side) for state in initial]
        sides.append(step_through_time(cell, side, is_reversed, projected, tuple(states), lengths))
    outputs = stack([results[0] for results in sides], 1)
    finals = [stack([results[1 + i] for results in sides], layout) for i in range(len(initial))]
    return tuple([prim.permute(outputs, [2, 0, 1, 3]) if layout else outputs] + finals)


@helper
def hidden_width(R: Tensor, axis: int, hidden_size: Optional[int], direction: str) -> int:
    assert len(R) == (2 if direction == "bidirectional" else 1), (
        f"the direction '{direction}' does not suit the weight {prim.describe(R)}"
    )
    assert hidden_size is None or hidden_size == R.size(axis), (
        f"hidden_size does not match the weight {prim.describe(R)}"
    )
    return R.size(axis)


@helper
def summed_biases(B: Optional[Tensor]) -> Optional[Tensor]:
    return None if B is None else unflatten(B, 1, [2, -1]).sum(1)


def RNN(
    X: Tensor,
    W: Tensor,
    R: Tensor,
    B: Optional[Tensor] = None,
    sequence_lens: Optional[Tensor] = None,
    initial_h: Optional[Tensor] = None,
    *,
    activation_alpha=None,
    activation_beta=None,
    activations=None,
    clip=None,
    direction: str = "forward",
    hidden_size=None,
    layout: int = 0,
):
    gates = gate_activations(activations, ["Tanh"], activation_alpha, activation_beta, clip)

    def cell(side: int, x: Tensor, states):
        return (activate_gate(gates[side][0], x + linear(states[0], R[side])),)

    bias = summed_biases(B)
    width = hidden_width(R, 2, hidden_size, direction)
    return run_recurrent(
        cell, X, product_with(W), width, bias, sequence_lens, [initial_h], direction, layout
    )


def GRU(
    X: Tensor,
    W: Tensor,
    R: Tensor,
    B: Optional[Tensor] = None,
    sequence_lens: Optional[Tensor] = None,
    initial_h: Optional[Tensor] = None,
    *,
    activation_alpha=None,
    activation_beta=None,
    activations=None,
    clip=None,
    direction: str = "forward",
    hidden_size=None,
    layout: int = 0,
    linear_before_reset: int = 0,
):
    gates = gate_activations(
        activations, ["Sigmoid", "Tanh"], activation_alpha, activation_beta, clip
    )
    width = hidden_width(R, 2, hidden_size, direction)
    biases = new_zeros(R, [R.shape[0], 6 * width]) if B is None else B

    def cell(side: int, x: Tensor, states):
        f, g = gates[side]
        hidden = states[0]
        gating = linear(hidden, R[side, : 2 * width], biases[side, 3 * width : 5 * width])
        update, reset = chunk(activate_gate(f, x[:, : 2 * width] + gating), 2, 1)
        weight, bias = R[side, 2 * width :], biases[side, 5 * width :]
        if linear_before_reset:
            recalled = reset * linear(hidden, weight, bias)
        else:
            recalled = linear(reset * hidden, weight, bias)
        candidate = activate_gate(g, x[:, 2 * width :] + recalled)
        return ((1 - update) * candidate + update * hidden,)

    bias = biases[:, : 3 * width]
    return run_recurrent(
        cell, X, product_with(W), width, bias, sequence_lens, [initial_h], direction, layout
    )


LSTM_GATES = ["Sigmoid", "Tanh", "Tanh"]


@helper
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
        return emit * named_activation(h[0], memory, h[1]), memory

    return cell


def LSTM(
    X: Tensor,
    W: Tensor,
    R: Tensor,
    B: Optional[Tensor] = None,
    sequence_lens: Optional[Tensor] = None,
    initial_h: Optional[Tensor] = None,
    initial_c: Optional[Tensor] = None,
    P: Optional[Tensor] = None,
    *,
    activation_alpha=None,
    activation_beta=None,
    activations=None,
    clip=None,
    direction: str = "forward",
    hidden_size=None,
    input_forget: int = 0,
    layout: int = 0,
):
    gates = gate_activations(activations, LSTM_GATES, activation_alpha, activation_beta, clip)
    cell = lstm_cell_of(gates, product_with(R), P, input_forget)
    bias, initial = summed_biases(B), [initial_h, initial_c]
    width = hidden_width(R, 2, hidden_size, direction)
    return run_recurrent(
        cell, X, product_with(W), width, bias, sequence_lens, initial, direction, layout
    )
