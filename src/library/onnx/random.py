# Random operators. One with a `seed` gives the same values in every call, and one without follows
# the seed of the call.


@helper
def onnx_key(seed) -> Tensor:
    """In a loop, the seed comes as a tuple with the counters of the loops around it."""
    if seed is None:
        return prim.random_key()
    if not isinstance(seed, tuple):
        return prim.bitcast(prim.tensor(seed, torch.float64), torch.int64)
    key = onnx_key(seed[0])
    for counter in seed[1:]:
        assert counter is not None, "a seed is not supported in the body of a Scan or a SequenceMap"
        key = random_bits(key, []) + reshape(counter, [])
    return key


def RandomUniform(
    *, shape: List[int], dtype: int = 1, high: float = 1.0, low: float = 0.0, seed=None
) -> Tensor:
    unit = uniform_from_key(onnx_key(seed), checked_shape(shape), onnx_dtype(dtype))
    return unit * (high - low) + low


def RandomUniformLike(
    input: Tensor, *, dtype: Optional[int] = None, high: float = 1.0, low: float = 0.0, seed=None
) -> Tensor:
    unit = uniform_from_key(onnx_key(seed), input.shape, onnx_dtype(dtype, input.dtype))
    return unit * (high - low) + low


def RandomNormal(
    *, shape: List[int], dtype: int = 1, mean: float = 0.0, scale: float = 1.0, seed=None
) -> Tensor:
    return normal_from_key(onnx_key(seed), checked_shape(shape), onnx_dtype(dtype)) * scale + mean


def RandomNormalLike(
    input: Tensor, *, dtype: Optional[int] = None, mean: float = 0.0, scale: float = 1.0, seed=None
) -> Tensor:
    unit = normal_from_key(onnx_key(seed), input.shape, onnx_dtype(dtype, input.dtype))
    return unit * scale + mean


def Bernoulli(input: Tensor, *, dtype: Optional[int] = None, seed=None) -> Tensor:
    chance = working_real(input)
    hits = uniform_from_key(onnx_key(seed), input.shape, chance.dtype) < chance
    return prim.cast(hits, onnx_dtype(dtype, input.dtype))


def Multinomial(input: Tensor, *, dtype: int = 6, sample_size: int = 1, seed=None) -> Tensor:
    require_rank(input, 2, "Multinomial")
    totals = prim.scan(softmax(input.double(), 1), 1, "sum")
    draws = uniform_from_key(onnx_key(seed), [len(input), sample_size], torch.float64)
    return prim.cast(searchsorted(totals, draws * totals[:, -1:], right=True), onnx_dtype(dtype))


def Dropout(data: Tensor, *, ratio: float = 0.5, is_test: int = 0):
    assert is_test, "before opset 7, only is_test = 1 is supported"
    return data, ones_like(data)


# From opset 7 to 11 the node cannot ask for training.
@since(7)
def Dropout(data: Tensor, *, ratio: float = 0.5):
    return data, ones_like(data)


@since(10)
def Dropout(data: Tensor, *, ratio: float = 0.5):
    return data, ones_like(data, dtype=torch.bool)


@since(12)
def Dropout(
    data: Tensor,
    ratio: Optional[Tensor] = None,
    training_mode: Optional[Tensor] = None,
    *,
    seed=None,
):
    if training_mode is None or not onnx_number(training_mode):
        return data, ones_like(data, dtype=torch.bool)
    chance = 0.5 if ratio is None else onnx_number(at_least_f32(ratio))
    assert 0.0 <= chance < 1.0, f"the ratio must be at least 0 and below 1, not {chance}"
    kept = uniform_from_key(onnx_key(seed), data.shape, torch.float32) >= chance
    return cast_like(at_least_f32(data) * kept / (1 - chance), data), kept
