# Experimental operators that left the standard with opset 10. Older models still carry them.


def Affine(X: Tensor, *, alpha: float = 1.0, beta: float = 0.0) -> Tensor:
    return X * alpha + beta


def Scale(input: Tensor, *, scale: float = 1.0) -> Tensor:
    return input * scale


def ScaledTanh(input: Tensor, *, alpha: float, beta: float) -> Tensor:
    return prim.tanh(input * beta) * alpha


def ParametricSoftplus(X: Tensor, *, alpha: float, beta: float) -> Tensor:
    return softplus(X * beta) * alpha


def ImageScaler(input: Tensor, *, bias: List[float], scale: float = 1.0) -> Tensor:
    return with_channel_bias(input * scale, prim.tensor(bias, input.dtype))


def Crop(input: Tensor, *, border: List[int], scale: Optional[List[int]] = None) -> Tensor:
    left, top, right, bottom = border
    height, width = input.size(2) - top - bottom, input.size(3) - left - right
    if scale is not None:
        height, width = scale
    return narrow(narrow(input, 2, top, height), 3, left, width)


def DynamicSlice(
    data: Tensor, starts: Tensor, ends: Tensor, axes: Optional[Tensor] = None
) -> Tensor:
    return Slice(data, starts, ends, axes)
