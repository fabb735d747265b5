# Attention and rotary embeddings. Heads are [batch, head, position, width] throughout.


@helper
def with_attention_mask(scores: Tensor, mask: Tensor) -> Tensor:
    """A mask that is too short excludes the keys that it does not reach."""
    none = [0] * mask.dim()
    missing = with_entry(none, -1, max(scores.shape[3] - mask.shape[-1], 0))
    if prim.dtype(mask) == torch.bool:
        return prim.select(prim.pad(mask, False, none, missing), scores, -math.inf)
    return scores + prim.pad(cast_like(mask, scores), -math.inf, none, missing)


@helper
def within_window(scores: Tensor, past, before: int, after: int) -> Tensor:
    """Excludes the keys that lie too far from their query. A reach of -1 has no limit."""
    assert before >= -1 and after >= -1, "a window's size must be -1 or more"
    if before >= 0:
        scores = prim.select(key_distances(scores, past) <= before, scores, -math.inf)
    if after >= 0:
        scores = prim.select(key_distances(scores, past) >= -after, scores, -math.inf)
    return scores


@helper
def attention_stages(
    query: Tensor, key: Tensor, mask, past: int, lengths, window: List[int], scale, cap, precision
):
    """The scores as they are, capped and masked, and then the weights."""
    scores = attention_scores(query, key, scale)
    capped = soft_capped(scores, cap)
    masked = capped if mask is None else with_attention_mask(capped, mask)
    if lengths is not None:
        masked = prim.select(axis_positions(key.shape[2], 3, 4) < lengths, masked, -math.inf)
    before = past if lengths is None else lengths - scores.shape[2]
    masked = within_window(masked, before, window[0], window[1])
    # A query that sees no key gives zeros.
    may_see_none = mask is not None or lengths is not None or window[0] >= 0
    dtype = prim.promote_types(onnx_dtype(precision, torch.float32), scores.dtype)
    weights = cast_like(softmax_along(prim.cast(masked, dtype), [3], may_see_none), scores)
    return {0: scores, 1: capped, 2: masked, 3: weights}


def Attention(
    Q: Tensor,
    K: Tensor,
    V: Tensor,
    attn_mask: Optional[Tensor] = None,
    past_key: Optional[Tensor] = None,
    past_value: Optional[Tensor] = None,
    nonpad_kv_seqlen: Optional[Tensor] = None,
    *,
    is_causal: int = 0,
    kv_num_heads: Optional[int] = None,
    left_window_size: int = -1,
    q_num_heads: Optional[int] = None,
    qk_matmul_output_mode: int = 0,
    right_window_size: int = -1,
    scale: Optional[float] = None,
    softcap: float = 0.0,
    softmax_precision: Optional[int] = None,
):
    assert scale is None or scale > 0.0, f"the scale must be positive, not {scale}"
    assert past_key is None or nonpad_kv_seqlen is None, "nonpad_kv_seqlen cannot go with a past"
    key = after_past(past_key, split_heads(K, kv_num_heads))
    value = after_past(past_value, split_heads(V, kv_num_heads))
    query = split_heads(Q, q_num_heads)
    past = 0 if past_key is None else past_key.shape[2]
    lengths = None if nonpad_kv_seqlen is None else along_axis(nonpad_kv_seqlen, 0, 4)
    window = [left_window_size, 0 if is_causal else right_window_size]
    options = (past, lengths, window, scale, softcap, softmax_precision)
    stages = attention_stages(query, key, attn_mask, *options)
    weights, values = stages[3], value
    if lengths is not None:
        used = longest_of(lengths, key.shape[2])
        mask = None if attn_mask is None else attn_mask[..., :used]
        weights = attention_stages(query, key[:, :, :used], mask, *options)[3]
        values = value[:, :, :used]
    output = cast_like(grouped_matmul(weights, values), Q)
    stage = cast_like(onnx_choice("qk_matmul_output_mode", qk_matmul_output_mode, stages), Q)
    return merge_heads(output) if Q.dim() == 3 else output, key, value, stage


def RotaryEmbedding(
    X: Tensor,
    cos_cache: Tensor,
    sin_cache: Tensor,
    position_ids: Optional[Tensor] = None,
    *,
    interleaved: int = 0,
    num_heads: Optional[int] = None,
    rotary_embedding_dim: int = 0,
) -> Tensor:
    heads = split_heads(X, num_heads)
    pairs = (rotary_embedding_dim if rotary_embedding_dim else heads.shape[3]) // 2
    cosine, sine = narrow(cos_cache, -1, 0, pairs), narrow(sin_cache, -1, 0, pairs)
    if position_ids is not None:
        cosine, sine = Gather(cosine, position_ids), Gather(sine, position_ids)
    turned = rotate_pairs(heads, cosine, sine, interleaved)
    return merge_heads(turned) if X.dim() == 3 else turned
