# The attention family. Heads are [batch, head, position, width] throughout.


@helper
def padding_mask_visible(mask: Tensor, scores: Tensor) -> Tensor:
    """Which keys count, from lengths, from ends and starts, or from a flag for each key."""
    batch, _, queries, keys = scores.shape
    if mask.dim() == 1:
        position = axis_positions(keys, 3, 4)
        visible = position < along_axis(mask[:batch], 0, 4)
        if len(mask) == 2 * batch:
            visible = visible & (position >= along_axis(mask[batch:], 0, 4))
        return visible
    if mask.dim() == 2:
        return mask[:, None, None] > 0
    return (mask[:, None] if mask.dim() == 3 else mask[:, :, keys - queries : keys, :keys]) > 0


@helper
def masked_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask,
    bias,
    is_causal: int,
    past: int,
    scale,
    filter_value: float,
):
    """The output, and the scores that the softmax took. `past` keys precede the first query."""
    scores = plus_optional(attention_scores(query, key, scale), bias)
    if mask is not None:
        scores = scores + prim.select(padding_mask_visible(mask, scores), 0.0, filter_value)
    if is_causal:
        is_earlier = key_distances(scores, past) >= 0
        if not prim.provably(past + query.size(2) >= key.size(2)):
            # Where keys outnumber queries, ONNX Runtime lets the last query see them all.
            is_earlier = is_earlier | (axis_positions(query.size(2), 2, 4) == query.size(2) - 1)
        scores = prim.select(is_earlier, scores, finfo(torch.float32).min)
    return merge_heads(cast_like(grouped_matmul(softmax(scores, 3), value), query)), scores


@helper
def projected_attention(
    projected: Tensor,
    sizes,
    heads: int,
    mask,
    past,
    bias,
    is_causal: int,
    scale,
    filter_value: float,
    output_count: int,
):
    parts = chunk(projected, 3, 2) if sizes is None else split_with_sizes(projected, sizes, 2)
    query, key, value = [split_heads(part, heads) for part in parts]
    if past is not None:
        key, value = after_past(past[0], key), after_past(past[1], value)
    before = key.size(2) - query.size(2)
    output, _ = masked_attention(
        query, key, value, mask, bias, is_causal, before, scale, filter_value
    )
    return output if output_count == 1 else (output, stack([key, value]))


@helper
def require_absent(inputs):
    for name, value in inputs.items():
        assert value is None, f"the input {name} is not supported"


@helper
def require_plain_cache(do_rotary: int, shares_buffer: int):
    assert not do_rotary and not shares_buffer, (
        "do_rotary and past_present_share_buffer are not supported"
    )


def Attention(
    input: Tensor,
    weights: Tensor,
    bias: Optional[Tensor] = None,
    mask_index: Optional[Tensor] = None,
    past: Optional[Tensor] = None,
    attention_bias: Optional[Tensor] = None,
    past_sequence_length: Optional[Tensor] = None,
    *,
    num_heads: int,
    do_rotary: int = 0,
    mask_filter_value: float = -10000.0,
    past_present_share_buffer: int = 0,
    qkv_hidden_sizes: Optional[List[int]] = None,
    rotary_embedding_dim: int = 0,
    scale: Optional[float] = None,
    unidirectional: int = 0,
    output_count: int,
):
    require_plain_cache(do_rotary, past_present_share_buffer)
    projected = plus_optional(matmul(input, weights), bias)
    return projected_attention(
        projected,
        qkv_hidden_sizes,
        num_heads,
        mask_index,
        past,
        attention_bias,
        unidirectional,
        scale,
        mask_filter_value,
        output_count,
    )


def QAttention(
    input: Tensor,
    weight: Tensor,
    bias: Tensor,
    input_scale: Tensor,
    weight_scale: Tensor,
    mask_index: Optional[Tensor] = None,
    input_zero_point: Optional[Tensor] = None,
    weight_zero_point: Optional[Tensor] = None,
    past: Optional[Tensor] = None,
    *,
    num_heads: int,
    do_rotary: int = 0,
    mask_filter_value: float = -10000.0,
    past_present_share_buffer: int = 0,
    scale: Optional[float] = None,
    unidirectional: int = 0,
    output_count: int,
):
    require_plain_cache(do_rotary, past_present_share_buffer)
    projected = MatMulIntegerToFloat(
        input, weight, input_scale, weight_scale, input_zero_point, weight_zero_point, bias
    )
    return projected_attention(
        projected,
        None,
        num_heads,
        mask_index,
        past,
        None,
        unidirectional,
        scale,
        mask_filter_value,
        output_count,
    )


def MultiHeadAttention(
    query: Tensor,
    key: Optional[Tensor] = None,
    value: Optional[Tensor] = None,
    bias: Optional[Tensor] = None,
    key_padding_mask: Optional[Tensor] = None,
    attention_bias: Optional[Tensor] = None,
    past_key: Optional[Tensor] = None,
    past_value: Optional[Tensor] = None,
    past_sequence_length: Optional[Tensor] = None,
    cache_indirection: Optional[Tensor] = None,
    *,
    num_heads: int,
    mask_filter_value: float = -10000.0,
    scale: Optional[float] = None,
    unidirectional: int = 0,
):
    require_absent(
        {"past_sequence_length": past_sequence_length, "cache_indirection": cache_indirection}
    )
    # Packed inputs are [batch, position, head, which, width].
    if key is None:
        query, key, value = [flatten(part, 2) for part in unbind(query, 3)]
    elif value is None:
        key, value = [flatten(part, 2) for part in unbind(key, 3)]
    if bias is not None:
        width = query.size(2)
        query = query + bias[:width]
        if key.dim() == 3:
            key, value = key + bias[width : 2 * width], value + bias[2 * width :]
    query = split_heads(query, num_heads)
    key = after_past(past_key, split_heads(key, num_heads))
    value = after_past(past_value, split_heads(value, num_heads))
    output, scores = masked_attention(
        query,
        key,
        value,
        key_padding_mask,
        attention_bias,
        unidirectional,
        0 if past_key is None else past_key.size(2),
        scale,
        mask_filter_value,
    )
    return output, key, value, cast_like(scores, query)


@helper
def written_cache(past: Optional[Tensor], new: Tensor, starts: Tensor, total: int) -> Tensor:
    """The cache with `new` after each sequence's own end. It grows only if it is too short.
    One that is a stream's state, and has not grown so far, is written in place."""
    if past is None:
        return new
    others = [axis_positions(size, axis, 4) for axis, size in enumerate(new.shape)]
    if prim.keeps_shape(past):
        assert total <= past.size(2), (
            f"a total of {total} keys does not fit the cache of {past.size(2)}; "
            "allocate more, or start it empty so that it grows"
        )
        return prim.scatter(past, new, others[:2] + [starts + others[2], others[3]], "replace")
    position = axis_positions(max(past.size(2), total), 2, 4)
    old = prim.gather(past, others[:2] + [position, others[3]])
    recent = prim.gather(new, others[:2] + [position - starts, others[3]])
    return prim.select(
        position < starts, old, prim.select(position < starts + new.size(2), recent, 0.0)
    )


def GroupQueryAttention(
    query: Tensor,
    key: Optional[Tensor],
    value: Optional[Tensor],
    past_key: Optional[Tensor],
    past_value: Optional[Tensor],
    seqlens_k: Tensor,
    total_sequence_length: Tensor,
    cos_cache: Optional[Tensor] = None,
    sin_cache: Optional[Tensor] = None,
    position_ids: Optional[Tensor] = None,
    attention_bias: Optional[Tensor] = None,
    head_sink: Optional[Tensor] = None,
    k_scale: Optional[Tensor] = None,
    v_scale: Optional[Tensor] = None,
    q_norm_weight: Optional[Tensor] = None,
    k_norm_weight: Optional[Tensor] = None,
    query_seqlens: Optional[Tensor] = None,
    *,
    num_heads: int,
    kv_num_heads: int,
    causal: int = 1,
    do_rotary: int = 0,
    k_norm_epsilon: Optional[float] = None,
    k_quant_type: str = "NONE",
    kv_cache_bit_width: int = 0,
    local_window_size: int = -1,
    q_norm_epsilon: Optional[float] = None,
    qk_norm_epsilon: float = 1e-6,
    qk_output: int = 0,
    rotary_interleaved: int = 0,
    scale: Optional[float] = None,
    sliding_window_cache: int = 0,
    smooth_softmax: int = -1,
    softcap: float = 0.0,
    v_quant_type: str = "NONE",
):
    require_absent({"k_scale": k_scale, "v_scale": v_scale, "query_seqlens": query_seqlens})
    require_absent({"q_norm_weight": q_norm_weight, "k_norm_weight": k_norm_weight})
    assert k_quant_type == "NONE" and v_quant_type == "NONE" and kv_cache_bit_width == 0, (
        "k_quant_type, v_quant_type and kv_cache_bit_width are not supported"
    )
    assert not sliding_window_cache, "sliding_window_cache is not supported"
    assert causal or local_window_size == -1, "a local window must be causal"
    if key is None:
        counts = [num_heads, kv_num_heads, kv_num_heads]
        query, key, value = split_with_sizes(split_heads(query, sum(counts)), counts, 1)
    query = split_heads(query, num_heads)
    key, value = split_heads(key, kv_num_heads), split_heads(value, kv_num_heads)
    total = onnx_number(total_sequence_length)
    cached = 0 if past_key is None else past_key.size(2)
    assert total <= cached + key.size(2), f"there are fewer keys than the total of {total}"
    assert key.size(2) == query.size(2) or key.size(2) == 0, "each query needs a new key, or none"
    lengths = along_axis(checked_lengths(flatten(seqlens_k).long() + 1, total), 0, 4)
    # A first prompt is padded on the right, so it starts at 0 however short it is.
    starts = prim.max(lengths - query.size(2), 0)
    if do_rotary:
        steps = prim.iota([query.size(2)], 0)
        positions = starts[:, 0, 0] + steps
        if position_ids is not None:
            is_first_prompt = prim.tensor(total == query.size(2), torch.bool)
            positions = prim.select(is_first_prompt, flatten(position_ids)[0] + steps, position_ids)
        positions = checked_indices(positions, len(cos_cache))
        cosine, sine = gathered_at(cos_cache, 0, positions), gathered_at(sin_cache, 0, positions)
        query = rotate_pairs(query, cosine, sine, rotary_interleaved)
        # A layer that shares another's cache brings no keys.
        new = key.size(2)
        key = rotate_pairs(key, cosine[:, :new], sine[:, :new], rotary_interleaved)
    ends = prim.max(lengths - key.size(2), 0)
    key = written_cache(past_key, key, ends, total)
    value = written_cache(past_value, value, ends, total)
    is_preallocated = past_key is not None and prim.keeps_shape(past_key)
    used = longest_of(lengths, key.size(2)) if is_preallocated else total
    scores = soft_capped(attention_scores(query, key[:, :, :used], scale), softcap)
    distances = key_distances(scores, starts)
    visible = axis_positions(scores.size(3), 3, 4) < lengths
    if causal:
        visible = visible & (distances >= 0)
    if local_window_size >= 0:
        visible = visible & (distances < local_window_size)
    if attention_bias is not None:
        scores = scores + attention_bias[..., :used]
    scores = prim.select(visible, scores, -math.inf)
    weights = softmax_along(scores, [3], local_window_size >= 0)
    if head_sink is not None or smooth_softmax == 1:
        sink = 0.0 if head_sink is None else along_axis(head_sink, 1, 4)
        weights = weights * sigmoid(logsumexp(scores, [3], True) - sink)
    output = merge_heads(cast_like(grouped_matmul(weights, value[:, :, :used]), query))
    shown = (
        weights
        if onnx_choice("qk_output", qk_output, [0, 1, 2]) == 2
        else prim.select(visible, scores, 0.0)
    )
    if is_preallocated:
        shown = prim.pad(shown, 0.0, [0] * 4, [0, 0, 0, max(total - used, 0)])
    return output, key, value, cast_like(shown, query)


def RotaryEmbedding(
    input: Tensor,
    position_ids: Tensor,
    cos_cache: Tensor,
    sin_cache: Tensor,
    *,
    interleaved: int = 0,
    is_packed_batching: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    scale: float = 1.0,
) -> Tensor:
    assert not is_packed_batching, "packed batches are not supported"
    heads = split_heads(
        input, num_heads if num_heads else input.size(-1) // (2 * cos_cache.size(1))
    )
    # A single number is the position of the first token.
    positions = position_ids
    if position_ids.dim() < 2:
        positions = prim.iota([1, heads.size(2)], 1) + position_ids
    turned = torch.ops.onnx.RotaryEmbedding(
        heads,
        cos_cache,
        sin_cache,
        positions,
        interleaved=interleaved,
        rotary_embedding_dim=rotary_embedding_dim
        if rotary_embedding_dim
        else 2 * cos_cache.size(1),
    )
    return merge_heads(turned) if input.dim() == 3 else turned
