# Random numbers. An element is a hash of a key and of its position, so it fuses like any other
# elementwise value.

GOLDEN_STEP = -7046029254386353131


def random_bits(key: Tensor, shape: List[int]) -> Tensor:
    """SplitMix64, as i64."""
    state = key + (flat_positions(checked_shape(shape)) + 1) * GOLDEN_STEP
    for shift, factor in [(30, -4658895280553007687), (27, -7723592293110705685)]:
        state = (state ^ top_bits(state, 64 - shift)) * factor
    return state ^ top_bits(state, 33)


def top_bits(bits: Tensor, count: int) -> Tensor:
    return (bits >> (64 - count)) & (INT64_HIGHEST >> (63 - count))


def uniform_from_key(key: Tensor, shape: List[int], dtype: torch.dtype) -> Tensor:
    """In [0, 1), with no more bits than the dtype holds, so that nothing rounds up to 1."""
    assert prim.is_float(dtype), f"cannot draw real numbers of dtype {prim.dtype_name(dtype)}"
    step = finfo(dtype).eps / 2
    whole = top_bits(random_bits(key, shape), int(0.5 - math.log2(step)))
    if dtype != torch.float64:
        whole = prim.cast(whole, torch.int32)
    return prim.cast(prim.cast(whole, working_dtype(dtype)) * step, dtype)


def normal_from_key(key: Tensor, shape: List[int], dtype: torch.dtype) -> Tensor:
    radius = sqrt(-2 * log(1 - uniform_from_key(key, shape, working_dtype(dtype))))
    turn = uniform_from_key(random_bits(key, []), shape, radius.dtype)
    return prim.cast(radius * cos(2 * math.pi * turn), dtype)


def unit_random(shape: List[int], dtype: torch.dtype) -> Tensor:
    return uniform_from_key(prim.random_key(), shape, dtype)


def normal_random(shape: List[int], dtype: torch.dtype) -> Tensor:
    return normal_from_key(prim.random_key(), shape, dtype)
