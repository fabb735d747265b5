# The operators that move the elements of several complex tensors. ONNX has no arithmetic on them.


@helper
def on_each_part(operator, first: Complex, second: Complex | None) -> Complex:
    return Complex(*[operator(*parts) for parts in zip(parts_of(first), parts_of(second))])


@helper
def linear_reduction(reduction: str) -> str:
    assert reduction in ["none", "add"], f"complex tensors cannot be scattered by '{reduction}'"
    return reduction


def Where(condition: Tensor, X: Complex, Y: Complex) -> Complex:
    return where(condition, X, Y)


def Pad(
    data: Complex,
    pads: Tensor,
    constant_value: Complex | None = None,
    axes: Optional[Tensor] = None,
    *,
    mode: str = "constant",
) -> Complex:
    return on_each_part(lambda x, fill: Pad(x, pads, fill, axes, mode=mode), data, constant_value)


def ScatterElements(
    data: Complex, indices: Tensor, updates: Complex, *, axis: int = 0, reduction: str = "none"
) -> Complex:
    how = linear_reduction(reduction)
    return on_each_part(
        lambda x, new: ScatterElements(x, indices, new, axis=axis, reduction=how), data, updates
    )


def ScatterND(
    data: Complex, indices: Tensor, updates: Complex, *, reduction: str = "none"
) -> Complex:
    how = linear_reduction(reduction)
    return on_each_part(lambda x, new: ScatterND(x, indices, new, reduction=how), data, updates)
