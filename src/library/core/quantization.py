# Rounding to quantized dtypes. A real value is (stored - zero point) * scale.

QUANTIZED_RANGES = {
    torch.uint2: (0, 3),
    torch.int2: (-2, 1),
    torch.uint4: (0, 15),
    torch.int4: (-8, 7),
    torch.uint8: (0, 255),
    torch.int8: (-128, 127),
    torch.uint16: (0, 65535),
    torch.int16: (-32768, 32767),
}


def spread_parameter(values: Tensor, x: Tensor, axis: int, block_size: int = 0) -> Tensor:
    """A scale or zero point for the whole of `x`, each slice, or each block, ready to broadcast."""
    if prim.provably(values.numel() == 1):
        return prim.reshape(values, [])
    along = wrap_dim(axis, x.dim())
    if block_size == 0:
        return along_axis(flatten(values), along, x.dim())
    assert block_size > 0 and values.shape[along] * block_size >= x.shape[along], (
        f"{prim.describe(values)} does not cover {prim.describe(x)} in blocks of {block_size}"
    )
    shape = values.shape
    blocks = prim.expand(
        unsqueeze(values, along + 1), shape[: along + 1] + [block_size] + shape[along + 1 :]
    )
    return sliced(flatten(blocks, along, along + 1), along, 0, x.shape[along])


def rounded_low_bits(x: Tensor) -> Tensor:
    """An i32 whose low 16 bits are those of the integer nearest to `x`, which is below 2 ** 22.

    The last place of the sum is 1, so the addition rounds. A cast would check for overflow too.
    """
    if x.dtype != torch.float32:
        return prim.cast(prim.round(x), torch.int32)
    return prim.bitcast(x + 1.5 * 2.0**23, torch.int32)


def round_to_quantized(
    x: Tensor, zero_point: Optional[Tensor], dtype: torch.dtype, saturate: int = 1
) -> Tensor:
    if prim.is_float(dtype):
        offset = None if zero_point is None else prim.cast(zero_point, torch.float32)
        return onnx_cast(plus_optional(x, offset), dtype, saturate)
    assert dtype in QUANTIZED_RANGES, f"cannot quantize to {prim.dtype_name(dtype)}"
    least, most = QUANTIZED_RANGES[dtype]
    zero = prim.cast(0 if zero_point is None else zero_point, torch.int32)
    low, high = prim.cast(least - zero, x.dtype), prim.cast(most - zero, x.dtype)
    # A NaN gives the least code, as in ONNX Runtime.
    raised = prim.select(low < x, x, low)
    return prim.cast(rounded_low_bits(prim.select(raised < high, raised, high)) + zero, dtype)


def requantize(total: Tensor, factor: Tensor, scale: Tensor, zero_point: Tensor) -> Tensor:
    scaled = prim.cast(total, torch.float32) * (factor / scale.float())
    return round_to_quantized(scaled, zero_point, prim.dtype(zero_point))
