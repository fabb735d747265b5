# Cosine windows, and the Fourier transform along one axis.


def window_phase(length: int, periodic: bool) -> Tensor:
    """From 0 to 1 over a period. A window of one sample is its own middle."""
    position = prim.cast(prim.iota(checked_shape([length]), 0), torch.float64)
    return (position + 0.5 * int(length == 1)) / max(length - int(not periodic), 1)


def cosine_window(
    length: int, periodic: bool, weights: List[float], dtype: torch.dtype | None
) -> Tensor:
    angle = 2 * math.pi * window_phase(length, periodic)
    total = weights[0]
    for order in range(1, len(weights)):
        total = total + weights[order] * cos(order * angle)
    return prim.cast(total, float_dtype_or(dtype))


def torch_cosine_window(length: int, periodic: bool, weights: List[float]) -> Tensor:
    """One sample is 1, whatever the weights."""
    return where(tensor(length == 1), 1.0, cosine_window(length, periodic, weights, torch.float64))


def fourier(parts, axis: int, size: int, is_inverse: bool, scaling: int, is_halved: bool) -> Tensor:
    """Of one part or two, cut or padded to the size. A last axis holds the result's parts. If it is
    halved, the complex side has only the frequencies up to the middle, and the other side is real.
    """
    assert size > 0, f"a transform cannot have length {size}"
    gives_real = is_halved and len(parts) == 2
    taken = size // 2 + 1 if gives_real else size
    given = [sliced(x, axis, 0, min(x.size(axis), taken)) for x in parts]
    count = size // 2 + 1 if is_halved and not gives_real else size
    return prim.fft(given, axis, size, count, is_inverse, gives_real, gives_real, scaling)
