# Layers that carry a state from one chunk of a sequence to the next.

# Whether each rule of linear attention decays its state, and whether it corrects its values.
UPDATE_RULES = {
    "linear": (False, False),
    "gated": (True, False),
    "delta": (False, True),
    "gated_delta": (True, True),
}


@since(27)
def CausalConvWithState(
    input: Tensor,
    weight: Tensor,
    bias: Optional[Tensor] = None,
    past_state: Optional[Tensor] = None,
    *,
    activation: str = "none",
    dilation: int = 1,
):
    batch, channels, length = input.shape
    taps = weight.size(2)
    assert taps >= 1 and dilation >= 1, "the kernel's size and the dilation must be at least 1"
    shape = [batch, channels, (taps - 1) * dilation]
    past = new_zeros(input, shape) if past_state is None else prim.conform(past_state, shape)
    samples = cat([past, input], 2)
    windows = prim.window(upcast_half(samples), 2, length, taps, 1, dilation)
    result = with_channel_bias((windows * prim.conform(weight, [channels, 1, taps])).sum(3), bias)
    if onnx_choice("activation", activation, ["none", "silu", "swish"]) != "none":
        result = silu(result)
    return cast_like(result, input), sliced(samples, 2, length, shape[2])


@helper
def heads_by_step(x: Tensor, heads: int, wanted: int) -> Tensor:
    """[step, batch, head, width] in f32, with each head repeated until there are `wanted`."""
    assert heads > 0 and wanted % heads == 0, f"{wanted} heads cannot share {heads}"
    steps = prim.permute(split_heads(x.float(), heads), [2, 0, 1, 3])
    return steps if heads == wanted else repeat_interleave(steps, wanted // heads, 2)


@since(27)
def LinearAttention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    past_state: Optional[Tensor] = None,
    decay: Optional[Tensor] = None,
    beta: Optional[Tensor] = None,
    *,
    kv_num_heads: int,
    q_num_heads: int,
    chunk_size: int = 64,
    scale: float = 0.0,
    update_rule: str = "gated_delta",
    v_num_heads: int = 0,
    output_count: int = 2,
):
    decays, corrects = onnx_choice("update_rule", update_rule, UPDATE_RULES)
    assert decays == (decay is not None) and corrects == (beta is not None), (
        f"decay and beta do not suit the rule '{update_rule}'"
    )
    assert v_num_heads == 0 or q_num_heads == kv_num_heads, "v_num_heads needs a key for each query"
    heads = v_num_heads if v_num_heads else kv_num_heads
    readers = max(q_num_heads, heads)
    queries = unflatten(heads_by_step(query, q_num_heads, readers), 2, [heads, readers // heads])
    keys, values = heads_by_step(key, kv_num_heads, heads), heads_by_step(value, heads, heads)
    steps, batch, _, width = keys.shape
    shape = [batch, heads, width, values.size(3)]
    state = zeros(shape) if past_state is None else prim.conform(past_state.float(), shape)
    outputs = zeros([steps, batch, heads, readers // heads, shape[3]])
    states = zeros([steps if output_count > 2 else 0] + shape)
    for step in range(steps):
        update = values[step]
        if decays:
            state = state * unsqueeze(exp(heads_by_step(decay, heads, heads)[step]), 3)
        if corrects:
            recalled = (unsqueeze(keys[step], 3) * state).sum(2)
            update = unsqueeze(beta[:, step].float(), 2) * (update - recalled)
        state = state + unsqueeze(keys[step], 3) * unsqueeze(update, 2)
        outputs[step] = matmul(queries[step], state)
        if output_count > 2:
            states[step] = state
    output = flatten(transpose(outputs, 0, 1), 2) * (scale if scale else 1.0 / math.sqrt(width))
    kept = query if past_state is None else past_state
    return (
        cast_like(output, query),
        cast_like(state, kept),
        cast_like(transpose(states, 0, 1), kept),
    )
