# The windows of torch itself. Those of torch.signal.windows build on them.


@helper
def finished_window(values: Tensor, dtype, device, requires_grad: bool) -> Tensor:
    chosen = float_dtype_or(dtype)
    assert prim.is_float(chosen), f"a window cannot be of {prim.dtype_name(chosen)}"
    return created(prim.cast(values, chosen), device, requires_grad)


@helper
def window_from_text(window, arguments) -> Tensor:
    """IR text gives a window's four options by position, after as few parameters as it likes."""
    dtype, _, device, _ = arguments[-4:]
    return window(*arguments[:-4], dtype=dtype, device=device)


def hann_window(
    window_length: int,
    periodic: bool = True,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    requires_grad: bool = False,
) -> Tensor:
    values = torch_cosine_window(window_length, periodic, [0.5, -0.5])
    return finished_window(values, dtype, device, requires_grad)


def hann_window(window_length: int, first, second, third, fourth, *rest) -> Tensor:
    return window_from_text(hann_window, (window_length, first, second, third, fourth, *rest))


def hamming_window(
    window_length: int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    requires_grad: bool = False,
) -> Tensor:
    values = torch_cosine_window(window_length, periodic, [alpha, -beta])
    return finished_window(values, dtype, device, requires_grad)


def hamming_window(window_length: int, first, second, third, fourth, *rest) -> Tensor:
    return window_from_text(hamming_window, (window_length, first, second, third, fourth, *rest))


def blackman_window(
    window_length: int,
    periodic: bool = True,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    requires_grad: bool = False,
) -> Tensor:
    values = torch_cosine_window(window_length, periodic, [0.42, -0.5, 0.08])
    return finished_window(values, dtype, device, requires_grad)


def blackman_window(window_length: int, first, second, third, fourth, *rest) -> Tensor:
    return window_from_text(blackman_window, (window_length, first, second, third, fourth, *rest))


def bartlett_window(
    window_length: int,
    periodic: bool = True,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    requires_grad: bool = False,
) -> Tensor:
    values = 1 - abs(2 * window_phase(window_length, periodic) - 1)
    return finished_window(values, dtype, device, requires_grad)


def bartlett_window(window_length: int, first, second, third, fourth, *rest) -> Tensor:
    return window_from_text(bartlett_window, (window_length, first, second, third, fourth, *rest))


def kaiser_window(
    window_length: int,
    periodic: bool = True,
    beta: float = 12.0,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    requires_grad: bool = False,
) -> Tensor:
    offset = 2 * window_phase(window_length, periodic) - 1
    values = i0(beta * sqrt(1 - offset * offset)) / i0(prim.tensor(beta, torch.float64))
    return finished_window(values, dtype, device, requires_grad)


def kaiser_window(window_length: int, first, second, third, fourth, *rest) -> Tensor:
    return window_from_text(kaiser_window, (window_length, first, second, third, fourth, *rest))
