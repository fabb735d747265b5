# Multi-head attention, as torch.nn.MultiheadAttention calls it. Sequences come before batches.


@helper
def with_extra_key(x: Tensor, extra: Tensor) -> Tensor:
    return cat([x, prim.expand(extra, x.shape[:2] + [1, x.size(3)])], 2)


def multi_head_attention_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Tensor | None,
    in_proj_bias: Tensor | None,
    bias_k: Tensor | None,
    bias_v: Tensor | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Tensor,
    out_proj_bias: Tensor | None,
    training: bool = True,
    key_padding_mask: Tensor | None = None,
    need_weights: bool = True,
    attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Tensor | None = None,
    k_proj_weight: Tensor | None = None,
    v_proj_weight: Tensor | None = None,
    static_k: Tensor | None = None,
    static_v: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
):
    assert query.size(-1) == embed_dim_to_check, f"the query must be {embed_dim_to_check} wide"
    assert attn_mask is not None or not is_causal, "is_causal only describes a given attn_mask"
    is_batched = query.dim() == 3
    inputs = [transpose(x, 0, 1) if is_batched else x.unsqueeze(0) for x in [query, key, value]]
    weights = [q_proj_weight, k_proj_weight, v_proj_weight]
    if not use_separate_proj_weight:
        weights = chunk(in_proj_weight, 3)
    q, k, v = projected_heads(inputs, weights, in_proj_bias, num_heads)
    if bias_k is not None:
        k = with_extra_key(k, reshape(bias_k, [num_heads, 1, -1]))
        v = with_extra_key(v, reshape(bias_v, [num_heads, 1, -1]))
    k = k if static_k is None else unflatten(static_k, 0, k.shape[:2])
    v = v if static_v is None else unflatten(static_v, 0, v.shape[:2])
    if add_zero_attn:
        k, v = [with_extra_key(x, prim.tensor(0, x.dtype)) for x in [k, v]]
    masks = []
    if attn_mask is not None:
        masks.append(
            attn_mask if attn_mask.dim() == 2 else unflatten(attn_mask, 0, [-1, num_heads])
        )
    if key_padding_mask is not None:
        masks.append(reshape(key_padding_mask, [len(q), 1, 1, -1]))
    masks = [constant_pad_nd(mask, [0, k.size(2) - mask.size(-1)]) for mask in masks]
    shares = dropout(attention_shares(q, k, masks, not need_weights), dropout_p, training)
    output = linear(merged_heads(shares @ v), out_proj_weight, out_proj_bias)
    output = transpose(output, 0, 1) if is_batched else output[0]
    if not need_weights:
        return output, None
    shown = shares.mean(1) if average_attn_weights else shares
    return output, shown if is_batched else shown[0]
