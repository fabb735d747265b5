# RNN, GRU and LSTM, on the driver of core/recurrent.py.


@helper
def multiplier_by(weights: Tensor):
    """A function of (direction, x) that multiplies by that direction's weights."""

    def multiply(side: int, x: Tensor) -> Tensor:
        return linear(x, weights[side])

    return multiply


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
    return onnx_recurrence(
        cell, X, multiplier_by(W), width, bias, sequence_lens, [initial_h], direction, layout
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
    return onnx_recurrence(
        cell, X, multiplier_by(W), width, bias, sequence_lens, [initial_h], direction, layout
    )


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
    cell = lstm_cell_of(gates, multiplier_by(R), P, input_forget)
    bias, initial = summed_biases(B), [initial_h, initial_c]
    width = hidden_width(R, 2, hidden_size, direction)
    return onnx_recurrence(
        cell, X, multiplier_by(W), width, bias, sequence_lens, initial, direction, layout
    )
