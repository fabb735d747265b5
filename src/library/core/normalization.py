# Softmax and standardization. They carry their own derivatives, which need only the result and
# two reductions.


def softmax_along_gradient(grad, result, x, axes, may_be_masked):
    return (result * (grad - reduced(grad * result, axes, "sum")),)


@derivative(softmax_along_gradient)
def softmax_along(x: Tensor, axes: List[int], may_be_masked: bool) -> Tensor:
    """With `may_be_masked`, a row that is all -inf gives zeros and not NaN."""
    peak = reduced(x, axes, "max")
    if may_be_masked:
        peak = prim.max(peak, finfo(x.dtype).min)
    weights = prim.exp(prim.sub(x, peak))
    total = reduced(weights, axes, "sum")
    return prim.mul(weights, prim.div(1.0, prim.max(total, 1.0) if may_be_masked else total))


def log_softmax_along_gradient(grad, result, x, axes):
    return (grad - exp(result) * reduced(grad, axes, "sum"),)


def centre_and_variance(x: Tensor, axes: List[int]):
    centre = averaged(x, axes)
    deviation = prim.sub(x, centre)
    return centre, averaged(prim.mul(deviation, deviation), axes)


def standardized_input_gradient(grad: Tensor, standard: Tensor, scale: Tensor, axes: List[int]):
    return scale * (grad - averaged(grad, axes) - standard * averaged(grad * standard, axes))


def standardized_gradient(grad, result, x, axes, eps):
    scale = rsqrt(centre_and_variance(x, axes)[1] + eps)
    return (standardized_input_gradient(grad, result, scale, axes),)


@derivative(standardized_gradient)
def standardized(x: Tensor, axes: List[int], eps: float) -> Tensor:
    """A rounded mean would turn a constant row, such as silence, into noise over sqrt(eps). So the
    pass for the variance also finds what the mean missed."""
    centre, variance = centre_and_variance(x, axes)
    centre = prim.add(centre, averaged(prim.sub(x, centre), axes))
    return prim.mul(prim.sub(x, centre), rsqrt(prim.add(variance, eps)))


def scaled_and_shifted(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, dtype: torch.dtype
) -> Tensor:
    result = x if weight is None else prim.mul(x, weight)
    return prim.cast(result if bias is None else prim.add(result, bias), dtype)


def per_channel(parameter: Tensor | None, x: Tensor) -> Tensor | None:
    if parameter is None:
        return None
    assert numel(parameter) == x.size(1), (
        f"{prim.describe(parameter)} does not fit the channels of {prim.describe(x)}"
    )
    return along_axis(flatten(upcast_half(parameter)), 1, x.dim())


def axes_but_channels(x: Tensor) -> List[int]:
    return [0] + list(range(2, x.dim()))
