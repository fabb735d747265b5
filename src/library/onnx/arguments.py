# What ONNX operators share in reading their arguments.
#
# Many attributes became inputs of the same name in a later opset. One parameter then takes either
# a list or a tensor, and one function serves all versions.

ONNX_DTYPES = {
    1: torch.float32,
    2: torch.uint8,
    3: torch.int8,
    4: torch.uint16,
    5: torch.int16,
    6: torch.int32,
    7: torch.int64,
    9: torch.bool,
    10: torch.float16,
    11: torch.float64,
    12: torch.uint32,
    13: torch.uint64,
    16: torch.bfloat16,
    17: torch.float8_e4m3fn,
    18: torch.float8_e4m3fnuz,
    19: torch.float8_e5m2,
    20: torch.float8_e5m2fnuz,
    21: torch.uint4,
    22: torch.int4,
    23: torch.float4_e2m1fn,
    24: torch.float8_e8m0fnu,
    25: torch.uint2,
    26: torch.int2,
}


@helper
def onnx_dtype(code: Optional[int], otherwise: Optional[torch.dtype] = None) -> torch.dtype:
    if otherwise is not None and (code is None or code == 0):
        return otherwise
    assert code != 8, "string tensors are out of scope"
    assert code in ONNX_DTYPES, f"element type {code} is not supported"
    return ONNX_DTYPES[code]


@helper
def onnx_list(values):
    return prim.items(values) if isinstance(values, Tensor) else list(values)


@helper
def onnx_number(value):
    if not isinstance(value, Tensor):
        return value
    assert value.numel() == 1, f"expected one number, but got {prim.describe(value)}"
    return prim.item(value)


@helper
def onnx_axes(axes, rank: int) -> List[int]:
    """Distinct constants in [0, rank). None stands for all of them."""
    return list(range(rank)) if axes is None else wrap_dims(onnx_list(axes), rank)


@helper
def onnx_sizes(values) -> List[int]:
    return [max(size, 0) for size in checked_shape(onnx_list(values))]


@helper
def onnx_choice(name: str, value: str | int, choices):
    assert value in choices, f"'{value}' is not a valid {name}"
    return choices[value] if isinstance(choices, dict) else value


@helper
def is_given(x) -> bool:
    """Before opset 13, an empty tensor stood for an absent input."""
    return x is not None and not (isinstance(x, Tensor) and prim.provably(x.numel() == 0))


@helper
def axis_positions(size: int, axis: int, rank: int) -> Tensor:
    return prim.iota(with_entry([1] * rank, axis, size), axis)


@helper
def at_least_f32(x: Tensor) -> Tensor:
    dtype = prim.dtype(x)
    is_narrow = prim.is_float(dtype) and prim.element_size(dtype) < 4
    return prim.cast(x, torch.float32) if is_narrow else x


@helper
def as_real(x: Tensor) -> Tensor:
    """Floats in f32 or wider, and integers in f64, since f32 would round them."""
    return at_least_f32(x) if prim.is_float(x.dtype) else x.double()


@helper
def cast_like(x: Tensor, model: Tensor) -> Tensor:
    return prim.cast(x, prim.dtype(model))


@helper
def plus_optional(x: Tensor, addend: Optional[Tensor]) -> Tensor:
    return x if addend is None else prim.add(x, addend)


@helper
def checked_lengths(lengths: Tensor, longest: int) -> Tensor:
    assert prim.item(((lengths >= 0) & (lengths <= longest)).all()), (
        f"the lengths of the sequences must be from 0 to {longest}"
    )
    return lengths
