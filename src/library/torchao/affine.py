# torchao's affine quantization. Each block of a tensor has its own scale and zero point.


@helper
def in_blocks(x: Tensor, block_size: List[int]) -> Tensor:
    """Each axis becomes two: the blocks along it, and the elements of a block."""
    assert len(block_size) == x.dim(), f"{prim.describe(x)} cannot have blocks of {block_size}"
    shape = []
    for size, block in zip(x.shape, block_size):
        assert size % block == 0, f"blocks of {block} do not fill an axis of size {size}"
        shape += [size // block, block]
    return reshape(x, shape)


@helper
def for_blocks(values: Tensor, blocks: Tensor) -> Tensor:
    return reshape(values, [1 if axis % 2 else size for axis, size in enumerate(blocks.shape)])


@helper
def range_of_levels(dtype: torch.dtype, lowest, highest):
    limits = finfo(dtype) if prim.is_float(dtype) else iinfo(dtype)
    return limits.min if lowest is None else lowest, limits.max if highest is None else highest


def quantize_affine(
    input: Tensor,
    block_size: List[int],
    scale: Tensor,
    zero_point: Tensor,
    output_dtype: torch.dtype,
    quant_min=None,
    quant_max=None,
) -> Tensor:
    blocks = in_blocks(input, block_size)
    levels = torch.round(blocks * (1.0 / for_blocks(scale, blocks)))
    levels = levels + for_blocks(zero_point, blocks)
    lowest, highest = range_of_levels(output_dtype, quant_min, quant_max)
    return reshape(prim.cast(clamp(levels, lowest, highest), output_dtype), input.shape)


def dequantize_affine(
    input: Tensor,
    block_size: List[int],
    scale: Tensor,
    zero_point: Tensor | None,
    input_dtype: torch.dtype,
    quant_min=None,
    quant_max=None,
    output_dtype: torch.dtype = torch.float32,
) -> Tensor:
    levels = prim.cast(in_blocks(input, block_size), output_dtype)
    if zero_point is not None:
        levels = levels - prim.cast(for_blocks(zero_point, levels), output_dtype)
    return reshape(prim.cast(levels * for_blocks(scale, levels), output_dtype), input.shape)


def choose_qparams_affine(
    input: Tensor,
    mapping_type: str,
    block_size: List[int],
    target_dtype: torch.dtype,
    quant_min=None,
    quant_max=None,
    eps: float | None = None,
    scale_dtype: torch.dtype | None = None,
    zero_point_dtype: torch.dtype | None = None,
    keepdim: bool = False,
):
    lowest, highest = range_of_levels(target_dtype, quant_min, quant_max)
    blocks = in_blocks(input, block_size)
    axes = list(range(1, blocks.dim(), 2))
    below, above = clamp(amin(blocks, axes), max=0), clamp(amax(blocks, axes), min=0)
    if mapping_type == "ASYMMETRIC":
        scale = (above - below) / (highest - lowest)
    elif mapping_type == "SYMMETRIC":
        scale = maximum(-below, above) / ((highest - lowest) / 2)
    else:
        assert mapping_type == "SYMMETRIC_NO_CLIPPING_ERR", f"there is no mapping {mapping_type}"
        scale = where(below / lowest > above / highest, below / lowest, above / highest)
    scale = clamp(scale, min=finfo(input.dtype).tiny if eps is None else eps)
    if mapping_type == "ASYMMETRIC":
        zero = clamp(lowest - torch.round(below / scale), lowest, highest)
        zero = prim.cast(zero, torch.int32 if zero_point_dtype is None else zero_point_dtype)
    else:
        zero = full_like(scale, int((highest + lowest + 1) / 2), dtype=zero_point_dtype)
    # An axis that is one block is dropped.
    shape = [
        size // block
        for size, block in zip(input.shape, block_size)
        if keepdim or prim.provably(block == 1) or prim.assume(block != size, True)
    ]
    assert any([block != 1 for block in block_size]), "a block must have more than one element"
    scale = scale if scale_dtype is None else prim.cast(scale, scale_dtype)
    return reshape(scale, shape), reshape(zero, shape)
