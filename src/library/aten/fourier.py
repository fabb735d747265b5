# Fourier transforms. Each of torch.fft's functions is a sequence of one-axis transforms.


@helper
def transformed_axis(x, axis: int, length: int, norm, is_inverse: bool, is_halved: bool):
    assert norm in [None, "backward", "forward", "ortho"], f"unknown normalization '{norm}'"
    scaling = 1 if norm == "ortho" else 2 * int(is_inverse != (norm == "forward"))
    parts = (
        [x.real, x.imag]
        if isinstance(x, Complex)
        else [working_real(converted(x, real_dtype(x.dtype), False))]
    )
    result = fourier(parts, axis, length, is_inverse, scaling, is_halved)
    if result.dim() == x.dim():
        return result
    return complex_of(selected(result, x.dim(), 0), selected(result, x.dim(), 1))


@helper
def transform_plan(x, s, dim, gives_real: bool):
    """The axes, and the length along each."""
    shape = x.real.shape
    dims = range(-len(shape if s is None else s), 0) if dim is None else dim
    axes = wrap_dims(dims if isinstance(dims, int) else list(dims), len(shape))
    wanted = [None] * len(axes) if s is None else list(s)
    assert len(wanted) == len(axes), "a transform needs one length for each dimension"
    whole = [shape[axis] for axis in axes]
    if gives_real:
        whole[-1] = 2 * (whole[-1] - 1)
    return axes, [old if new is None or new == -1 else new for old, new in zip(whole, wanted)]


@helper
def transformed_axes(x, axes: List[int], lengths: List[int], norm, is_inverse: bool):
    for axis, length in zip(axes, lengths):
        x = transformed_axis(x, axis, length, norm, is_inverse, False)
    return x


@helper
def with_unknown_strides(z: Complex) -> Complex:
    return Complex(*[prim.without_strides(prim.copy(part)) for part in parts_of(z)])


@helper
def are_innermost(axes: List[int], rank: int) -> bool:
    """PyTorch moves the axes that it transforms innermost, in an order that varies."""
    return axes == list(range(rank - len(axes), rank))


@helper
def laid_out_for(axes: List[int], z: Complex) -> Complex:
    return z if are_innermost(axes, z.dim()) else with_unknown_strides(z)


@helper
def spectrum_of_reals(z: Complex, axes: List[int], lengths: List[int], is_inverse: bool) -> Complex:
    """A frequency that is its own conjugate is exactly real. A rounding error there would turn a
    phase of pi into -pi. Along one axis there is none, and nor is there for powers of two."""
    are_powers = all(
        [prim.is_constant(length) and length & (length - 1) == 0 for length in lengths]
    )
    if len(axes) == 1 or (are_powers and not is_inverse):
        return z
    is_real = True
    for axis, length in zip(axes, lengths):
        is_real = is_real & along_axis(2 * arange(z.size(axis)) % length == 0, axis, z.dim())
    return Complex(
        z.real, laid_out_like(where(is_real, -0.0 if is_inverse else 0.0, z.imag), z.real)
    )


@helper
def full_transform(x, s, dim, norm, is_inverse: bool) -> Complex:
    axes, lengths = transform_plan(x, s, dim, False)
    z = transformed_axes(x, axes, lengths, norm, is_inverse)
    if isinstance(x, Tensor) and len(axes) > 0:
        z = spectrum_of_reals(z, axes, lengths, is_inverse)
    return laid_out_for(axes, as_complex(z))


@helper
def transform_from_real(x: Tensor, s, dim, norm, is_inverse: bool) -> Complex:
    axes, lengths = transform_plan(x, s, dim, False)
    half = transformed_axis(x, axes[-1], lengths[-1], norm, is_inverse, True)
    z = transformed_axes(half, axes[:-1], lengths[:-1], norm, is_inverse)
    return laid_out_for(axes, spectrum_of_reals(z, axes, lengths, is_inverse))


@helper
def transform_to_real(x, s, dim, norm, is_inverse: bool) -> Tensor:
    axes, lengths = transform_plan(x, s, dim, True)
    half = as_complex(transformed_axes(x, axes[:-1], lengths[:-1], norm, is_inverse))
    result = transformed_axis(half, axes[-1], lengths[-1], norm, is_inverse, True)
    return result if are_innermost(axes, x.dim()) else prim.without_strides(result)


@strides("unknown if permuted")
def fft_fft(self: Tensor | Complex, n: int | None = None, dim: int = -1, norm: str | None = None):
    return full_transform(self, [n], dim, norm, False)


@strides("unknown if permuted")
def fft_fft2(self: Tensor | Complex, s=None, dim=(-2, -1), norm: str | None = None):
    return full_transform(self, s, dim, norm, False)


@strides("unknown if permuted")
def fft_fftn(self: Tensor | Complex, s=None, dim=None, norm: str | None = None):
    return full_transform(self, s, dim, norm, False)


@strides("unknown if permuted")
def fft_ifft(self: Tensor | Complex, n: int | None = None, dim: int = -1, norm: str | None = None):
    return full_transform(self, [n], dim, norm, True)


@strides("unknown if permuted")
def fft_ifft2(self: Tensor | Complex, s=None, dim=(-2, -1), norm: str | None = None):
    return full_transform(self, s, dim, norm, True)


@strides("unknown if permuted")
def fft_ifftn(self: Tensor | Complex, s=None, dim=None, norm: str | None = None):
    return full_transform(self, s, dim, norm, True)


@strides("unknown if permuted")
def fft_rfft(self: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None):
    return transform_from_real(self, [n], dim, norm, False)


@strides("unknown if permuted")
def fft_rfft2(self: Tensor, s=None, dim=(-2, -1), norm: str | None = None):
    return transform_from_real(self, s, dim, norm, False)


@strides("unknown if permuted")
def fft_rfftn(self: Tensor, s=None, dim=None, norm: str | None = None):
    return transform_from_real(self, s, dim, norm, False)


@strides("unknown if permuted")
def fft_ihfft(self: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None):
    return transform_from_real(self, [n], dim, norm, True)


@strides("unknown")
def fft_ihfft2(self: Tensor, s=None, dim=(-2, -1), norm: str | None = None):
    return transform_from_real(self, s, dim, norm, True)


@strides("unknown")
def fft_ihfftn(self: Tensor, s=None, dim=None, norm: str | None = None):
    return transform_from_real(self, s, dim, norm, True)


@strides("unknown if permuted")
def fft_irfft(self: Tensor | Complex, n: int | None = None, dim: int = -1, norm: str | None = None):
    return transform_to_real(self, [n], dim, norm, True)


@strides("unknown if permuted")
def fft_irfft2(self: Tensor | Complex, s=None, dim=(-2, -1), norm: str | None = None):
    return transform_to_real(self, s, dim, norm, True)


@strides("unknown if permuted")
def fft_irfftn(self: Tensor | Complex, s=None, dim=None, norm: str | None = None):
    return transform_to_real(self, s, dim, norm, True)


@strides("unknown if permuted")
def fft_hfft(self: Tensor | Complex, n: int | None = None, dim: int = -1, norm: str | None = None):
    return transform_to_real(self, [n], dim, norm, False)


@strides("unknown if permuted")
def fft_hfft2(self: Tensor | Complex, s=None, dim=(-2, -1), norm: str | None = None):
    return transform_to_real(self, s, dim, norm, False)


@strides("unknown if permuted")
def fft_hfftn(self: Tensor | Complex, s=None, dim=None, norm: str | None = None):
    return transform_to_real(self, s, dim, norm, False)


@helper
def norm_of_code(normalization: int, is_inverse: bool) -> str:
    """ATen's code says what to divide by: nothing, the root of the length, or the length."""
    return ["backward", "ortho", "forward"][2 - normalization if is_inverse else normalization]


@strides("unknown if permuted")
def _fft_r2c(self: Tensor, dim: List[int], normalization: int, onesided: bool):
    transform = transform_from_real if onesided else full_transform
    return transform(self, None, dim, norm_of_code(normalization, False), False)


@strides("unknown if permuted")
def _fft_c2c(self: Complex, dim: List[int], normalization: int, forward: bool):
    return full_transform(self, None, dim, norm_of_code(normalization, not forward), not forward)


@strides("unknown if permuted")
def _fft_c2r(self: Complex, dim: List[int], normalization: int, last_dim_size: int):
    lengths = [None] * (len(dim) - 1) + [last_dim_size]
    return transform_to_real(self, lengths, dim, norm_of_code(normalization, True), True)


def fft_fftfreq(
    n: int,
    d: float = 1.0,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
) -> Tensor:
    turns = (arange(n) + n // 2) % max(n, 1) - n // 2
    return prim.cast(turns, float_dtype_or(dtype)) * (1 / (n * d))


def fft_rfftfreq(
    n: int,
    d: float = 1.0,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
) -> Tensor:
    return arange(n // 2 + 1, dtype=float_dtype_or(dtype)) * (1 / (n * d))


@linear_in_first
@strides("unknown if channels last")
def fft_fftshift(self: Tensor, dim: int | List[int] | None = None) -> Tensor:
    axes = reduced_axes(self, dim)
    return roll(self, [self.size(axis) // 2 for axis in axes], axes)


@linear_in_first
@strides("unknown if channels last")
def fft_ifftshift(self: Tensor, dim: int | List[int] | None = None) -> Tensor:
    axes = reduced_axes(self, dim)
    return roll(self, [(self.size(axis) + 1) // 2 for axis in axes], axes)


@helper
def frame_layout(n_fft: int, hop_length, win_length, window, dtype: torch.dtype):
    """The hop, and the window centred in a frame."""
    width = n_fft if win_length is None else win_length
    assert 0 < width <= n_fft, f"a window of {width} does not fit a frame of {n_fft}"
    weights = filled([width], 1, dtype) if window is None else window
    assert weights.dim() == 1 and weights.size(0) == width, f"the window must have {width} values"
    before = (n_fft - width) // 2
    hop = n_fft // 4 if hop_length is None else hop_length
    return hop, constant_pad_nd(weights, [before, n_fft - width - before])


@strides("column major")
def stft(
    self: Tensor | Complex,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | Complex | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: None = None,
):
    is_real = isinstance(self, Tensor) and not isinstance(window, Complex)
    assert return_complex is not None or not is_real, "stft needs return_complex"
    assert is_real or not onesided, "the stft of a complex signal cannot be one-sided"
    numbers = parts_of(self)[0]
    hop, weights = frame_layout(n_fft, hop_length, win_length, window, numbers.dtype)
    x = pad(self, [n_fft // 2] * 2, pad_mode) if center else self
    transform = (
        transform_from_real if (is_real if onesided is None else onesided) else full_transform
    )
    frames = unfold(x, -1, n_fft, hop) * weights
    spectrum = transform(frames, None, -1, "ortho" if normalized else None, False)
    result = Complex(spectrum.real.mT, spectrum.imag.mT)
    if not prim.is_surely_contiguous(numbers):
        result = with_unknown_strides(result)
    if return_complex is None or return_complex:
        return result
    return prim.without_strides(prim.copy(view_as_real(result)))


@strides("column major")
def stft(
    self: Tensor | Complex,
    n_fft: int,
    hop_length: int | None,
    win_length: int | None,
    window: Tensor | Complex | None,
    normalized: bool,
    onesided: bool | None,
    return_complex: bool | None,
    align_to_window: None = None,
):
    framing = (n_fft, hop_length, win_length, window, False, "reflect")
    return stft(self, *framing, normalized, onesided, return_complex)


def istft(
    self: Complex,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: int | None = None,
    return_complex: bool = False,
) -> Tensor | Complex:
    is_halved = self.size(-2) != n_fft if onesided is None else onesided
    assert not (return_complex and is_halved), "a one-sided spectrum gives only a real signal"
    count = n_fft // 2 + 1 if is_halved else n_fft
    assert self.size(-2) == count, f"istft needs {count} frequencies, not {self.size(-2)}"
    hop, weights = frame_layout(n_fft, hop_length, win_length, window, self.real.dtype)
    inverse = fft_ifft if return_complex else fft_irfft
    frames = inverse(self.mT, n_fft, -1, "ortho" if normalized else None) * weights
    total = n_fft + hop * (frames.size(-2) - 1)
    start = n_fft // 2 if center else 0
    count = total - 2 * start if length is None else length

    def added_up(part):
        return unwindowed(part, part.dim() - 2, total, hop, 1)[..., start : start + count]

    signal = linear_in_all(added_up, frames) if return_complex else added_up(frames)
    envelope = added_up(prim.expand(square(weights), frames.shape[-2:]))
    assert torch.all(envelope > 1e-11), "the windows of istft leave gaps"
    return constant_pad_nd(signal / envelope, [0, count - signal.size(-1)])
