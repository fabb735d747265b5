# Recurrent cells and layers. A step takes the input's projection, which a layer computes for all
# times in one product, and a state that is a list of tensors whose first is the output.


@helper
def lstm_step(projected: Tensor, state: List[Tensor], weight: Tensor, bias) -> List[Tensor]:
    admit, keep, candidate, emit = chunk(projected + linear(state[0], weight, bias), 4, -1)
    memory = sigmoid(keep) * state[1] + sigmoid(admit) * tanh(candidate)
    return [sigmoid(emit) * tanh(memory), memory]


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
def recurrent_pass(step, x: Tensor, start, weights, has_biases: bool, backward: bool, lengths):
    """An odd weight at the end projects an LSTM's output. A state rests past its length."""
    biases = weights[2:4] if has_biases else [None, None]
    projected = linear(x, weights[0], biases[0])
    output, memory = prim.copy(start[0]), prim.copy(start[-1])
    outputs = filled([len(x)] + output.shape, 0, x.dtype)
    for count in range(len(x)):
        time = len(x) - 1 - count if backward else count
        state = step(selected(projected, 0, time), [output, memory], weights[1], biases[1])
        if len(weights) % 2 == 1:
            state[0] = linear(state[0], weights[-1])
        if lengths is not None:
            state = [where(lengths > time, new, old) for new, old in zip(state, [output, memory])]
        output = state[0]
        if len(start) == 2:
            memory = state[1]
        prim.assign(selected(outputs, 0, time), output)
    return outputs, [output, memory][: len(start)]


@helper
def recurrent_layers(step, input: Tensor, starts: List[Tensor], params, options, lengths=None):
    has_biases, layers, dropout_p, train, bidirectional, batch_first = options
    require_rank(input, 3, "a recurrent layer")
    x = transpose(input, 0, 1) if batch_first else input
    directions = 2 if bidirectional else 1
    each = len(params) // (prim.known(layers) * directions)
    finals = []
    for layer in range(prim.known(layers)):
        outputs = []
        for direction in range(directions):
            number = layer * directions + direction
            start = [prim.conform(part[number], [x.size(1), part.size(2)]) for part in starts]
            weights = params[number * each : (number + 1) * each]
            output, final = recurrent_pass(
                step, x, start, weights, has_biases, direction == 1, lengths
            )
            outputs.append(output)
            finals.append(final)
        x = dropout(cat(outputs, 2), dropout_p, train and layer < layers - 1)
    states = [stack([final[part] for final in finals]) for part in range(len(starts))]
    return tuple([transpose(x, 0, 1) if batch_first else x] + states)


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
    lengths = (batch_sizes > arange(batch).unsqueeze(1)).sum(1, True)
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
