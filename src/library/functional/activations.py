# Activations and dropout as torch.nn.functional has them: with `inplace`, and with other defaults.


@helper
def stored_if(inplace: bool, x, result):
    return prim.assign(x, result) if inplace else result


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    return stored_if(inplace, input, torch.relu(input))


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    return stored_if(inplace, input, torch.relu6(input))


def selu(input: Tensor, inplace: bool = False) -> Tensor:
    return stored_if(inplace, input, torch.selu(input))


def silu(input: Tensor | Complex, inplace: bool = False):
    return stored_if(inplace, input, torch.silu(input))


def mish(input: Tensor, inplace: bool = False) -> Tensor:
    return stored_if(inplace, input, torch.mish(input))


def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    return stored_if(inplace, input, torch.hardsigmoid(input))


def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    return stored_if(inplace, input, torch.hardswish(input))


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    return stored_if(inplace, input, torch.elu(input, alpha))


def celu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    return stored_if(inplace, input, torch.celu(input, alpha))


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    return stored_if(inplace, input, torch.leaky_relu(input, negative_slope))


def threshold(input: Tensor, threshold: Scalar, value: Scalar, inplace: bool = False) -> Tensor:
    return stored_if(inplace, input, torch.threshold(input, threshold, value))


@strides("contiguous")
def rrelu(
    input: Tensor,
    lower: float = 0.125,
    upper: float = 0.3333333333333333,
    training: bool = False,
    inplace: bool = False,
) -> Tensor:
    return stored_if(inplace, input, torch.rrelu(input, lower, upper, training))


@strides("preserved")
def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    return stored_if(inplace, input, torch.dropout(input, p, training))


@strides("preserved")
def alpha_dropout(
    input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor:
    return stored_if(inplace, input, torch.alpha_dropout(input, p, training))


@strides("preserved")
def feature_alpha_dropout(
    input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor:
    return stored_if(inplace, input, torch.feature_alpha_dropout(input, p, training))


@helper
def channels_dropped(x: Tensor, rank: int, p: float, training: bool) -> Tensor:
    dropped = feature_dropout(with_rank(x, rank), p, training)
    return dropped if x.dim() >= rank else prim.reshape(dropped, x.shape)


@strides("preserved")
def dropout1d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False):
    return stored_if(inplace, input, channels_dropped(input, 3, p, training))


@strides("preserved")
def dropout2d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False):
    return stored_if(inplace, input, channels_dropped(input, 2, p, training))


@strides("preserved")
def dropout3d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False):
    return stored_if(inplace, input, channels_dropped(input, 5, p, training))


def hardtanh(input: Tensor, min_val: Scalar = -1.0, max_val: Scalar = 1.0, inplace: bool = False):
    assert min_val <= max_val, "min_val cannot be greater than max_val"
    return stored_if(inplace, input, torch.hardtanh(input, min_val, max_val))


@strides("contiguous")
def logsigmoid(input: Tensor) -> Tensor:
    return log_sigmoid(input)


def softsign(input: Tensor) -> Tensor:
    return input / (abs(input) + 1)


def tanhshrink(input: Tensor) -> Tensor:
    return input - tanh(input)


@helper
def softmax_dim(x: Tensor, dim: int | None) -> int:
    return int(x.dim() not in [0, 1, 3]) if dim is None else dim


def softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: torch.dtype | None = None
):
    return torch.softmax(input, softmax_dim(input, dim), dtype)


@saves_result
def softmin(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: torch.dtype | None = None
):
    return torch.softmax(-input, softmax_dim(input, dim), dtype)


def log_softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: torch.dtype | None = None
):
    return torch.log_softmax(input, softmax_dim(input, dim), dtype)


def gumbel_softmax(
    logits: Tensor, tau: float = 1.0, hard: bool = False, eps: float = 1e-10, dim: int = -1
):
    soft = torch.softmax((logits - log(exponential(logits))) / tau, dim)
    if not hard:
        return soft
    chosen = positions_along(soft, wrap_dim(dim, soft.dim())) == argmax(soft, dim, True)
    return prim.cast(chosen, soft.dtype) - prim.detach(soft) + soft
