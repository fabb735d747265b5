# Attention is two matrix products around a softmax; code generation finds the chain by itself.


@helper
def suits_fused_attention(query: Tensor, key: Tensor, value: Tensor, dropout_p: float) -> bool:
    """PyTorch's fused kernel skips the scores that causality hides. Its other one adds a mask to
    them, and so keeps a NaN."""
    if prim.provably(dropout_p != 0):
        return False
    for x in [query, key, value]:
        if x.dim() != 4 or (prim.knows_strides(x) and prim.provably(prim.strides(x)[3] != 1)):
            return False
        if any([prim.provably(x.size(axis) != query.size(axis)) for axis in [0, 1, 3]]):
            return False
    return True


@strides("unknown if permuted")
@saves_operands_and_result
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
    if is_causal and not suits_fused_attention(query, key, value, dropout_p):
        attn_mask, is_causal = ones(query.size(-2), key.size(-2), dtype=torch.bool).tril(), False
    scores = scaled_scores(query, key, attn_mask, is_causal, scale)
    weights = softmax_along(scores, [scores.dim() - 1], True)
    return prim.cast(
        working_product(dropout(weights, dropout_p, True), upcast_half(value)), query.dtype
    )


@strides("unknown if permuted")
def _scaled_dot_product_flash_attention_for_cpu(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
):
    output = scaled_dot_product_attention(
        query, key, value, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=True
    )
    keys = repeat_interleave(key, query.size(-3) // key.size(-3), -3)
    scores = scaled_scores(query, keys, attn_mask, is_causal, scale)
    return output, logsumexp(scores, -1)


def _scaled_dot_product_flash_attention_for_cpu_backward(
    grad_out: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    out: Tensor,
    logsumexp: Tensor,
    dropout_p: float,
    is_causal: bool,
    *,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
):
    assert dropout_p == 0, "attention's backward operator takes no dropout"
    group = query.size(-3) // key.size(-3)
    keys = repeat_interleave(key, group, -3)
    values = repeat_interleave(value, group, -3)
    scores = scaled_scores(query, keys, attn_mask, is_causal, scale)
    weights = softmax_along(scores, [scores.dim() - 1], True)
    factor = 1 / math.sqrt(max(query.size(-1), 1)) if scale is None else scale
    seed = upcast_half(grad_out)
    pull = working_product(grad_out, transpose(values, -2, -1))
    slopes = weights * (pull - (seed * upcast_half(out)).sum(-1, True)) * factor
    for_keys = unflatten(transpose(slopes, -2, -1) @ upcast_half(query), -3, [-1, group]).sum(-3)
    for_values = unflatten(transpose(weights, -2, -1) @ seed, -3, [-1, group]).sum(-3)
    gradients = (slopes @ upcast_half(keys), for_keys, for_values)
    return tuple([prim.cast(gradient, query.dtype) for gradient in gradients])


def _native_multi_head_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim: int,
    num_head: int,
    qkv_weight: Tensor,
    qkv_bias: Tensor,
    proj_weight: Tensor,
    proj_bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    average_attn_weights: bool = True,
    mask_type: int | None = None,
):
    q, k, v = projected_heads([query, key, value], chunk(qkv_weight, 3), qkv_bias, num_head)
    masks = [] if mask is None else [(mask[:, None, None] if mask_type == 1 else mask) != 0]
    shares = attention_shares(q, k, masks, False)
    shown = shares.mean(1) if average_attn_weights else shares
    return linear(merged_heads(shares @ v), proj_weight, proj_bias), shown if need_weights else None


def _transformer_encoder_layer_fwd(
    src: Tensor,
    embed_dim: int,
    num_heads: int,
    qkv_weight: Tensor,
    qkv_bias: Tensor,
    proj_weight: Tensor,
    proj_bias: Tensor,
    use_gelu: bool,
    norm_first: bool,
    eps: float,
    norm_weight_1: Tensor,
    norm_bias_1: Tensor,
    norm_weight_2: Tensor,
    norm_bias_2: Tensor,
    ffn_weight_1: Tensor,
    ffn_bias_1: Tensor,
    ffn_weight_2: Tensor,
    ffn_bias_2: Tensor,
    mask: Tensor | None = None,
    mask_type: int | None = None,
) -> Tensor:
    if size(src, -1) == embed_dim + 1 and mask is None:
        data, is_padding = ragged_parts(src)
        attention = (embed_dim, num_heads, qkv_weight, qkv_bias, proj_weight, proj_bias)
        norms = (norm_weight_1, norm_bias_1, norm_weight_2, norm_bias_2)
        feed_forward = (ffn_weight_1, ffn_bias_1, ffn_weight_2, ffn_bias_2)
        result = _transformer_encoder_layer_fwd(
            data, *attention, use_gelu, norm_first, eps, *norms, *feed_forward, is_padding, 1
        )
        return _nested_tensor_from_mask(result, ~is_padding, False)
    projections = (qkv_weight, qkv_bias, proj_weight, proj_bias)
    x = layer_norm(src, embed_dim, norm_weight_1, norm_bias_1, eps) if norm_first else src
    attended, _ = _native_multi_head_attention(
        x, x, x, embed_dim, num_heads, *projections, mask, False, False, mask_type
    )
    x = src + attended
    if norm_first:
        hidden = layer_norm(x, embed_dim, norm_weight_2, norm_bias_2, eps)
    else:
        x = hidden = layer_norm(x, embed_dim, norm_weight_1, norm_bias_1, eps)
    hidden = linear(hidden, ffn_weight_1, ffn_bias_1)
    x = x + linear(gelu(hidden) if use_gelu else relu(hidden), ffn_weight_2, ffn_bias_2)
    return x if norm_first else layer_norm(x, embed_dim, norm_weight_2, norm_bias_2, eps)
