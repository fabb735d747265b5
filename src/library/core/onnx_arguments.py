# What ONNX operators share in reading their arguments.
#
# Many attributes became inputs of the same name in a later opset. One parameter then takes either
# a list or a tensor, and one function serves all versions.


def onnx_number(value):
    if not isinstance(value, Tensor):
        return value
    assert value.numel() == 1, f"expected one number, but got {prim.describe(value)}"
    return prim.item(value)


def onnx_choice(name: str, value: str | int, choices):
    assert value in choices, f"'{value}' is not a valid {name}"
    return choices[value] if isinstance(choices, dict) else value


def axis_positions(size: int, axis: int, rank: int) -> Tensor:
    return prim.iota(with_entry([1] * rank, axis, size), axis)


def at_least_f32(x: Tensor) -> Tensor:
    dtype = prim.dtype(x)
    is_low_precision = prim.is_float(dtype) and prim.element_size(dtype) < 4
    return prim.cast(x, torch.float32) if is_low_precision else x


def as_real(x: Tensor) -> Tensor:
    """Floats in f32 or wider, and integers in f64, since f32 would round them."""
    return at_least_f32(x) if prim.is_float(x.dtype) else x.double()


def cast_like(x: Tensor, model: Tensor) -> Tensor:
    return prim.cast(x, prim.dtype(model))


def plus_optional(x: Tensor, addend: Optional[Tensor]) -> Tensor:
    return x if addend is None else prim.add(x, addend)


def checked_lengths(lengths: Tensor, longest: int) -> Tensor:
    assert prim.item(((lengths >= 0) & (lengths <= longest)).all()), (
        f"the lengths of the sequences must be from 0 to {longest}"
    )
    return lengths
