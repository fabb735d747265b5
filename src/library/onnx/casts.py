# Casts. The arithmetic behind the low-precision dtypes is in core/low_precision.py.


def Cast(input: Tensor, *, to: int, saturate: int = 1, round_mode: str = "up") -> Tensor:
    return onnx_cast(input, onnx_dtype(to), saturate, round_mode)


def CastLike(
    input: Tensor, target_type: Tensor, *, saturate: int = 1, round_mode: str = "up"
) -> Tensor:
    return onnx_cast(input, prim.dtype(target_type), saturate, round_mode)


def BitCast(input: Tensor, *, to: int) -> Tensor:
    dtype = onnx_dtype(to)
    assert prim.element_size(dtype) == prim.element_size(prim.dtype(input)), (
        f"{prim.describe(input)} and {prim.dtype_name(dtype)} differ in width"
    )
    bits = prim.cast(input, torch.uint8) if prim.dtype(input) == torch.bool else input
    return (
        prim.bitcast(bits, torch.uint8) != 0 if dtype == torch.bool else prim.bitcast(bits, dtype)
    )
