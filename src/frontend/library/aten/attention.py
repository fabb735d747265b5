# Attention is two matrix products around a softmax; code generation finds the chain by itself.


@helper
def masked_scores(scores: Tensor, mask: Tensor | None) -> Tensor:
    """A bool mask says where attention is allowed, and any other is added."""
    if mask is None:
        return scores
    return where(mask, scores, -math.inf) if mask.dtype == torch.bool else scores + mask


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    require_float(query, "attention")
    require_same_dtype(query, value, "attention")
    assert attn_mask is None or not is_causal, "attention takes a mask or is_causal, not both"
    if enable_gqa:
        key = repeat_interleave(key, query.size(-3) // key.size(-3), -3)
        value = repeat_interleave(value, query.size(-3) // value.size(-3), -3)
    factor = 1 / math.sqrt(query.size(-1)) if scale is None else scale
    scores = working_product(query, transpose(key, -2, -1)) * factor
    scores = masked_scores(scores, diagonals_of(scores) <= 0 if is_causal else attn_mask)
    weights = softmax_along(scores, [scores.dim() - 1], attn_mask is not None)
    return prim.cast(
        working_product(dropout(weights, dropout_p, True), unhalved(value)), query.dtype
    )
