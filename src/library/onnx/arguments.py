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
def onnx_axes(axes, rank: int) -> List[int]:
    """Distinct constants in [0, rank). None stands for all of them."""
    return list(range(rank)) if axes is None else wrap_dims(onnx_list(axes), rank)


@helper
def onnx_sizes(values) -> List[int]:
    return [max(size, 0) for size in checked_shape(onnx_list(values))]


@helper
def is_given(x) -> bool:
    """Before opset 13, an empty tensor stood for an absent input."""
    return x is not None and not (isinstance(x, Tensor) and prim.provably(x.numel() == 0))
