# torch.nn.Parameter, and the functions of torch.nn.init, which write as under no_grad.


def Parameter(data: Tensor, requires_grad: bool = True) -> Tensor:
    return data.detach().requires_grad_(requires_grad)


@helper
def initialized(tensor: Tensor, value) -> Tensor:
    with torch.no_grad():
        prim.assign(tensor, value)
    return tensor


@helper
def fans(tensor: Tensor):
    assert tensor.dim() >= 2, "a tensor needs two axes to have a fan in and a fan out"
    field = math.prod(tensor.shape[2:])
    return tensor.shape[1] * field, tensor.shape[0] * field


@helper
def nonlinearity_gain(nonlinearity: str, param: float | None) -> float:
    if nonlinearity == "leaky_relu":
        return math.sqrt(2.0 / (1 + (0.01 if param is None else param) ** 2))
    if nonlinearity in ("linear", "sigmoid") or nonlinearity.startswith("conv"):
        return 1
    gains = {"tanh": 5.0 / 3, "relu": math.sqrt(2.0), "selu": 0.75}
    assert nonlinearity in gains, f"there is no gain for {nonlinearity}"
    return gains[nonlinearity]


@helper
def kaiming_deviation(tensor: Tensor, a: float, mode: str, nonlinearity: str) -> float:
    assert mode in ("fan_in", "fan_out"), f"the mode must be fan_in or fan_out, not {mode}"
    return nonlinearity_gain(nonlinearity, a) / math.sqrt(fans(tensor)[int(mode == "fan_out")])


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    return nonlinearity_gain(nonlinearity, param)


def constant_(tensor: Tensor, val: Scalar) -> Tensor:
    return initialized(tensor, val)


def zeros_(tensor: Tensor) -> Tensor:
    return initialized(tensor, 0)


def ones_(tensor: Tensor) -> Tensor:
    return initialized(tensor, 1)


def eye_(tensor: Tensor) -> Tensor:
    rows, columns = tensor.shape
    return initialized(tensor, torch.eye(rows, columns))


def uniform_(tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: None = None) -> Tensor:
    return initialized(tensor, a + (b - a) * unit_random(tensor.shape, tensor.dtype))


def normal_(tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: None = None) -> Tensor:
    return initialized(tensor, mean + std * normal_random(tensor.shape, tensor.dtype))


def trunc_normal_(
    tensor: Tensor,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: None = None,
) -> Tensor:
    scale = std * math.sqrt(2.0)
    low = math.erf((a - mean) / scale)
    high = math.erf((b - mean) / scale)
    drawn = torch.erfinv(low + (high - low) * unit_random(tensor.shape, torch.float64))
    return initialized(tensor, torch.clamp(mean + scale * drawn, a, b))


def xavier_uniform_(tensor: Tensor, gain: float = 1.0, generator: None = None) -> Tensor:
    bound = gain * math.sqrt(6.0 / sum(fans(tensor)))
    return uniform_(tensor, -bound, bound)


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: None = None) -> Tensor:
    return normal_(tensor, 0.0, gain * math.sqrt(2.0 / sum(fans(tensor))))


def kaiming_uniform_(
    tensor: Tensor,
    a: float = 0.0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: None = None,
) -> Tensor:
    bound = math.sqrt(3.0) * kaiming_deviation(tensor, a, mode, nonlinearity)
    return uniform_(tensor, -bound, bound)


def kaiming_normal_(
    tensor: Tensor,
    a: float = 0.0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: None = None,
) -> Tensor:
    return normal_(tensor, 0.0, kaiming_deviation(tensor, a, mode, nonlinearity))


def orthogonal_(tensor: Tensor, gain: float = 1.0, generator: None = None) -> Tensor:
    rows = tensor.shape[0]
    columns = math.prod(tensor.shape[1:])
    q, r = torch.linalg.qr(normal_random([max(rows, columns), min(rows, columns)], tensor.dtype))
    q = q * torch.sign(torch.diagonal(r))
    return initialized(tensor, gain * (q.t() if rows < columns else q).reshape(tensor.shape))
