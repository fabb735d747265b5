# PyTorch's recurrent cells and layers, on the driver of core/recurrent.py. A step takes the input's
# projection and the states, of which the first is the output.


@helper
def lstm_step(projected: Tensor, state: List[Tensor], weight: Tensor, bias) -> List[Tensor]:
    admit, keep, candidate, emit = chunk(projected + linear(state[0], weight, bias), 4, -1)
    memory = sigmoid(keep) * state[1] + sigmoid(admit) * tanh(candidate)
    return [tanh(memory) * sigmoid(emit), memory]


@helper
def gru_step(projected: Tensor, state: List[Tensor], weight: Tensor, bias) -> List[Tensor]:
    fresh = chunk(projected, 3, -1)
    carried = chunk(linear(state[0], weight, bias), 3, -1)
    candidate = tanh(fresh[2] + sigmoid(fresh[0] + carried[0]) * carried[2])
    return [(state[0] - candidate) * sigmoid(fresh[1] + carried[1]) + candidate]


@helper
def tanh_step(projected: Tensor, state: List[Tensor], weight: Tensor, bias) -> List[Tensor]:
    return [tanh(projected + linear(state[0], weight, bias))]


@helper
def relu_step(projected: Tensor, state: List[Tensor], weight: Tensor, bias) -> List[Tensor]:
    return [relu(projected + linear(state[0], weight, bias))]


@helper
def directions_of_layer(step, x: Tensor, starts, weights, has_biases: bool, lengths):
    """`weights` has a list for each direction. An odd one at its end projects an LSTM's output."""

    def project(side: int, x: Tensor) -> Tensor:
        return linear(x, weights[side][0], weights[side][2] if has_biases else None)

    def cell(side: int, projected: Tensor, states):
        own = weights[side]
        updated = step(projected, states, own[1], own[3] if has_biases else None)
        if len(own) % 2 == 1:
            updated[0] = linear(updated[0], own[-1])
        return updated

    return recurrent_layer(cell, project, x, starts, [False, True][: len(weights)], lengths)


@helper
def recurrent_layers(step, input: Tensor, hx: List[Tensor], params, options, lengths=None):
    has_biases, layers, dropout_p, train, bidirectional, batch_first = options
    require_rank(input, 3, "a recurrent layer")
    x = transpose(input, 0, 1) if batch_first else input
    directions = 2 if bidirectional else 1
    each = len(params) // (prim.known(layers) * directions)
    finals = []
    for layer in range(prim.known(layers)):
        numbers = range(layer * directions, (layer + 1) * directions)
        starts = [[prim.conform(h[n], [x.size(1), h.size(2)]) for h in hx] for n in numbers]
        weights = [params[n * each : (n + 1) * each] for n in numbers]
        outputs, states = directions_of_layer(step, x, starts, weights, has_biases, lengths)
        finals += states
        x = dropout(cat(outputs, 2), dropout_p, train and layer < layers - 1)
    stacks = [stack([final[part] for final in finals]) for part in range(len(hx))]
    return tuple([transpose(x, 0, 1) if batch_first else x] + stacks)


def lstm_cell(input: Tensor, hx: List[Tensor], w_ih: Tensor, w_hh: Tensor, b_ih=None, b_hh=None):
    return tuple(lstm_step(linear(input, w_ih, b_ih), hx, w_hh, b_hh))


@strides("unknown")
def lstm(
    input: Tensor,
    hx: List[Tensor],
    params: List[Tensor],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
):
    options = (has_biases, num_layers, dropout, train, bidirectional, batch_first)
    return recurrent_layers(lstm_step, input, hx, params, options)


def gru_cell(input: Tensor, hx: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih=None, b_hh=None):
    return gru_step(linear(input, w_ih, b_ih), [hx], w_hh, b_hh)[0]


@strides("unknown")
def gru(
    input: Tensor,
    hx: Tensor,
    params: List[Tensor],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
):
    options = (has_biases, num_layers, dropout, train, bidirectional, batch_first)
    return recurrent_layers(gru_step, input, [hx], params, options)


def rnn_tanh_cell(input: Tensor, hx: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih=None, b_hh=None):
    return tanh_step(linear(input, w_ih, b_ih), [hx], w_hh, b_hh)[0]


@strides("unknown")
def rnn_tanh(
    input: Tensor,
    hx: Tensor,
    params: List[Tensor],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
):
    options = (has_biases, num_layers, dropout, train, bidirectional, batch_first)
    return recurrent_layers(tanh_step, input, [hx], params, options)


def rnn_relu_cell(input: Tensor, hx: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih=None, b_hh=None):
    return relu_step(linear(input, w_ih, b_ih), [hx], w_hh, b_hh)[0]


@strides("unknown")
def rnn_relu(
    input: Tensor,
    hx: Tensor,
    params: List[Tensor],
    has_biases: bool,
    num_layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
):
    options = (has_biases, num_layers, dropout, train, bidirectional, batch_first)
    return recurrent_layers(relu_step, input, [hx], params, options)


@helper
def packed_places(batch_sizes: Tensor, count: int):
    """The time and the sequence of each row of a packed sequence."""
    times = repeat_interleave(batch_sizes, output_size=count)
    return [times, arange(count) - (cumsum(batch_sizes, 0) - batch_sizes)[times]]


def _pack_padded_sequence(input: Tensor, lengths: Tensor, batch_first: bool):
    x = transpose(input, 0, 1) if batch_first else input
    assert torch.all(lengths > 0) and torch.all(lengths[1:] <= lengths[:-1]), (
        "the lengths of packed sequences must be positive and in falling order"
    )
    is_present = arange(prim.bounded(checked_indices(lengths, len(x) + 1)[0], 0, len(x)))
    is_present = is_present.unsqueeze(1) < lengths
    return x[: len(is_present)][is_present], is_present.sum(1)


def _pad_packed_sequence(
    data: Tensor, batch_sizes: Tensor, batch_first: bool, padding_value: Scalar, total_length: int
):
    batch = prim.bounded(batch_sizes[0], 0, len(data))
    sizes = [max(total_length, len(batch_sizes)), batch] + data.shape[1:]
    places = packed_places(batch_sizes, len(data))
    padded = index_put(filled(sizes, padding_value, data.dtype), places, data)
    lengths = (batch_sizes > arange(batch).unsqueeze(1)).sum(1)
    return transpose(padded, 0, 1) if batch_first else padded, lengths


@helper
def packed_layers(step, data: Tensor, batch_sizes: Tensor, starts: List[Tensor], params, options):
    places = packed_places(batch_sizes, len(data))
    batch = starts[0].size(1)
    x = index_put(filled([len(batch_sizes), batch, data.size(1)], 0, data.dtype), places, data)
    lengths = (batch_sizes > arange(batch).unsqueeze(1)).sum(1)
    results = recurrent_layers(step, x, starts, params, options + (False,), lengths)
    return (index(results[0], places),) + results[1:]


@strides("unknown")
def lstm(data: Tensor, batch_sizes: Tensor, hx: List[Tensor], params: List[Tensor], *options):
    return packed_layers(lstm_step, data, batch_sizes, hx, params, options)


@strides("unknown")
def gru(data: Tensor, batch_sizes: Tensor, hx: Tensor, params: List[Tensor], *options):
    return packed_layers(gru_step, data, batch_sizes, [hx], params, options)


@strides("unknown")
def rnn_tanh(data: Tensor, batch_sizes: Tensor, hx: Tensor, params: List[Tensor], *options):
    return packed_layers(tanh_step, data, batch_sizes, [hx], params, options)


@strides("unknown")
def rnn_relu(data: Tensor, batch_sizes: Tensor, hx: Tensor, params: List[Tensor], *options):
    return packed_layers(relu_step, data, batch_sizes, [hx], params, options)


def mkldnn_rnn_layer(
    input: Tensor,
    weight0: Tensor,
    weight1: Tensor,
    weight2: Tensor,
    weight3: Tensor,
    hx_: Tensor,
    cx_: Tensor,
    reverse: bool,
    batch_sizes: List[int],
    mode: int,
    hidden_size: int,
    num_layers: int,
    has_biases: bool,
    *options,
):
    """One direction of one layer of an LSTM. The last result is scratch memory."""
    assert mode == 2 and len(batch_sizes) == 0, "mkldnn_rnn_layer takes only an unpacked LSTM"
    x = flip(input, [0]) if reverse else input
    weights = [weight0, weight1] + ([weight2, weight3] if has_biases else [])
    starts = [reshape(state, [1, x.size(1), hidden_size]) for state in [hx_, cx_]]
    output, hidden, memory = lstm(x, starts, weights, has_biases, 1, 0.0, False, False, False)
    finals = (reshape_as(hidden, hx_), reshape_as(memory, cx_))
    return flip(output, [0]) if reverse else output, *finals, filled([0], 0, torch.uint8)


def mkldnn_rnn_layer_backward(
    input: Tensor,
    weight1: Tensor,
    weight2: Tensor,
    weight3: Tensor,
    weight4: Tensor,
    hx_: Tensor,
    cx_tmp: Tensor,
    output: Tensor,
    hy_: Tensor,
    cy_: Tensor,
    grad_output: Tensor | None,
    grad_hy: Tensor | None,
    grad_cy: Tensor | None,
    reverse: bool,
    mode: int,
    hidden_size: int,
    num_layers: int,
    has_biases: bool,
    *options,
):
    def joined(parts):
        return cat([flatten(part) for part in parts])

    def layer(*operands):
        return joined(mkldnn_rnn_layer(*operands, reverse, [], mode, hidden_size, 1, True)[:3])

    pairs = zip([grad_output, grad_hy, grad_cy], [output, hy_, cy_])
    seed = joined([zeros_like(y) if grad is None else grad for grad, y in pairs])
    biases = [weight3, weight4] if has_biases else [new_zeros(input, [4 * hidden_size])] * 2
    return tuple(pulled_back(layer, [input, weight1, weight2, *biases, hx_, cx_tmp], seed))
