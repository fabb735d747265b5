# torch.signal.windows, which are symmetric unless `sym` is false.


@helper
def window_of(
    values: Tensor, dtype: torch.dtype | None, device: torch.device | None, requires_grad: bool
) -> Tensor:
    assert dtype in [None, torch.float32, torch.float64], "a window is of f32 or f64"
    return created(prim.cast(values, float_dtype_or(dtype)), device, requires_grad)


@helper
def from_middle(length: int, sym: bool) -> Tensor:
    return (window_phase(length, not sym) - 0.5) * (length - int(sym))


@helper
def cosine_sum(length: int, sym: bool, weights: List[float]) -> Tensor:
    assert len(weights) > 0, "a cosine window needs at least one weight"
    signed = [weight * (-1) ** order for order, weight in enumerate(weights)]
    return torch_cosine_window(length, not sym, signed + [0.0])


def general_cosine(
    M: int,
    *,
    a,
    sym: bool = True,
    dtype: torch.dtype | None = None,
    device: torch.device | None = None,
    requires_grad: bool = False,
):
    return window_of(cosine_sum(M, sym, a), dtype, device, requires_grad)


def general_hamming(
    M: int,
    *,
    alpha: float = 0.54,
    sym: bool = True,
    dtype: torch.dtype | None = None,
    device: torch.device | None = None,
    requires_grad: bool = False,
):
    return window_of(cosine_sum(M, sym, [alpha, 1 - alpha]), dtype, device, requires_grad)


def hamming(
    M: int,
    *,
    sym: bool = True,
    dtype: torch.dtype | None = None,
    device: torch.device | None = None,
    requires_grad: bool = False,
):
    return window_of(cosine_sum(M, sym, [0.54, 0.46]), dtype, device, requires_grad)


def hann(
    M: int,
    *,
    sym: bool = True,
    dtype: torch.dtype | None = None,
    device: torch.device | None = None,
    requires_grad: bool = False,
):
    return window_of(cosine_sum(M, sym, [0.5, 0.5]), dtype, device, requires_grad)


def blackman(
    M: int,
    *,
    sym: bool = True,
    dtype: torch.dtype | None = None,
    device: torch.device | None = None,
    requires_grad: bool = False,
):
    return window_of(cosine_sum(M, sym, [0.42, 0.5, 0.08]), dtype, device, requires_grad)


def nuttall(
    M: int,
    *,
    sym: bool = True,
    dtype: torch.dtype | None = None,
    device: torch.device | None = None,
    requires_grad: bool = False,
):
    return window_of(
        cosine_sum(M, sym, [0.3635819, 0.4891775, 0.1365995, 0.0106411]),
        dtype,
        device,
        requires_grad,
    )


def bartlett(
    M: int,
    *,
    sym: bool = True,
    dtype: torch.dtype | None = None,
    device: torch.device | None = None,
    requires_grad: bool = False,
):
    return window_of(bartlett_window(M, not sym, dtype=torch.float64), dtype, device, requires_grad)


def kaiser(
    M: int,
    *,
    beta: float = 12.0,
    sym: bool = True,
    dtype: torch.dtype | None = None,
    device: torch.device | None = None,
    requires_grad: bool = False,
):
    assert beta >= 0, "the beta of a Kaiser window cannot be negative"
    return window_of(
        kaiser_window(M, not sym, beta, dtype=torch.float64), dtype, device, requires_grad
    )


def cosine(
    M: int,
    *,
    sym: bool = True,
    dtype: torch.dtype | None = None,
    device: torch.device | None = None,
    requires_grad: bool = False,
):
    return window_of(
        cos(from_middle(M, sym) * math.pi / (M + int(not sym))), dtype, device, requires_grad
    )


def gaussian(
    M: int,
    *,
    std: float = 1.0,
    sym: bool = True,
    dtype: torch.dtype | None = None,
    device: torch.device | None = None,
    requires_grad: bool = False,
):
    assert std > 0, "the std of a Gaussian window must be positive"
    return window_of(exp(-0.5 * square(from_middle(M, sym) / std)), dtype, device, requires_grad)


def exponential(
    M: int,
    *,
    center: float | None = None,
    tau: float = 1.0,
    sym: bool = True,
    dtype: torch.dtype | None = None,
    device: torch.device | None = None,
    requires_grad: bool = False,
):
    assert tau > 0, "the tau of an exponential window must be positive"
    assert center is None or not sym, "a symmetric window takes no center"
    offsets = from_middle(M, sym) if center is None else arange(M, dtype=torch.float64) - center
    return window_of(exp(-abs(offsets) / tau), dtype, device, requires_grad)
