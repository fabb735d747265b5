# Cosine windows, and the Fourier transform of a tensor whose last axis has the two parts.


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


# Up to this length, one product with the transform's matrix is faster than factoring it.
LONGEST_DIRECT_TRANSFORM = 64


def roots_of_unity(rows: int, columns: int, order: int, is_inverse: bool, dtype: torch.dtype):
    """The parts of exp(-2 pi i * row * column / order), or of its conjugate."""
    turns = prim.rem(prim.iota([rows, 1], 0) * prim.iota([1, columns], 1), max(order, 1))
    angle = prim.cast(turns, torch.float64) * (2 * math.pi if is_inverse else -2 * math.pi) / order
    sine = prim.select(2 * turns == order, 0.0, prim.sin(angle))
    return prim.cast(prim.cos(angle), dtype), prim.cast(sine, dtype)


def direct_factor(length: int) -> int:
    """The largest factor that is transformed directly; the whole length if there is none."""
    if prim.is_constant(length):
        for factor in range(min(LONGEST_DIRECT_TRANSFORM, length), 1, -1):
            if length % factor == 0:
                return factor
    return length


def fourier(real: Tensor, imaginary: Optional[Tensor], is_inverse: bool):
    """The unscaled transform along the last axis, by Cooley and Tukey's factoring."""
    outer, length = real.shape[:-1], real.shape[-1]
    factor = direct_factor(length)
    if prim.provably(factor == length):
        cosine, sine = roots_of_unity(length, length, length, is_inverse, real.dtype)
        if imaginary is None:
            return real @ cosine, real @ sine
        return real @ cosine - imaginary @ sine, real @ sine + imaginary @ cosine
    rest = length // factor
    columns = [
        None if part is None else reshape(part, outer + [factor, rest]).mT
        for part in [real, imaginary]
    ]
    real, imaginary = fourier(*columns, is_inverse)
    cosine, sine = roots_of_unity(rest, factor, length, is_inverse, real.dtype)
    turned = [real * cosine - imaginary * sine, real * sine + imaginary * cosine]
    real, imaginary = fourier(turned[0].mT, turned[1].mT, is_inverse)
    return reshape(real.mT, outer + [length]), reshape(imaginary.mT, outer + [length])
