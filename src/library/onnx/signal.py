# Fourier transforms and their windows. A complex tensor has its two parts along the last axis.


@helper
def onnx_fourier(input: Tensor, dft_length, axis: int, inverse: int, onesided: int) -> Tensor:
    along = wrap_dim(axis, input.dim())
    assert along < input.dim() - 1, "the last axis holds the parts of a number, and not a signal"
    assert input.size(-1) == 1 or input.size(-1) == 2, (
        f"the last axis of {prim.describe(input)} must have size 1 or 2"
    )
    parts = [upcast_half(part) for part in unbind(input, -1)]
    gives_real = bool(inverse and onesided)
    length = 2 * (input.size(along) - 1) if gives_real else input.size(along)
    if dft_length is not None:
        length = onnx_number(dft_length)
    if gives_real and len(parts) == 1:
        parts.append(zeros_like(parts[0]))
    is_halved = gives_real or (bool(onesided) and len(parts) == 1)
    result = fourier(parts, along, length, bool(inverse), 2 * int(bool(inverse)), is_halved)
    if onesided and not is_halved:
        result = narrow(result, along, 0, length // 2 + 1)
    return cast_like(unsqueeze(result, -1) if gives_real else result, input)


@since(17)
def DFT(
    input: Tensor,
    dft_length: Optional[Tensor] = None,
    *,
    axis: int = 1,
    inverse: int = 0,
    onesided: int = 0,
) -> Tensor:
    return onnx_fourier(input, dft_length, axis, inverse, onesided)


@since(20)
def DFT(
    input: Tensor,
    dft_length: Optional[Tensor] = None,
    axis: Optional[Tensor] = None,
    *,
    inverse: int = 0,
    onesided: int = 0,
) -> Tensor:
    return onnx_fourier(
        input, dft_length, -2 if axis is None else onnx_number(axis), inverse, onesided
    )


def STFT(
    signal: Tensor,
    frame_step: Tensor,
    window: Optional[Tensor] = None,
    frame_length: Optional[Tensor] = None,
    *,
    onesided: int = 1,
) -> Tensor:
    assert window is not None or frame_length is not None, "a window or a frame length is needed"
    if window is not None and frame_length is not None:
        assert len(window) == onnx_number(frame_length), "the window must be as long as a frame"
    # PyTorch's exporter leaves out the axis of the parts.
    samples = unsqueeze(signal, 2) if signal.dim() == 2 else signal
    length = prim.known(onnx_number(frame_length) if window is None else len(window))
    frames = upcast_half(unfold(samples, 1, length, prim.known(onnx_number(frame_step))))
    # A vocoder takes the phases of short frames as atan(imaginary / real). In f32 the faint bins
    # of a steady signal would cancel to 0 / 0.
    if length <= 32:
        frames = frames.double()
    weighted = frames if window is None else frames * window
    return cast_like(onnx_fourier(weighted.mT, None, 2, 0, onesided), signal)


@helper
def sum_of_cosines(size: Tensor, periodic: int, weights: List[float], element_type: int) -> Tensor:
    """Unlike PyTorch's windows, these make no exception for a single sample."""
    length = onnx_sizes([onnx_number(size)])[0]
    angle = 2 * math.pi * prim.iota([length], 0).double() / (length - 1 + periodic)
    total = weights[0]
    for order in range(1, len(weights)):
        total = total + weights[order] * cos(order * angle)
    dtype = onnx_dtype(element_type)
    # An integer must not lose a peak that is 1 but for the last bit.
    return prim.cast(total if prim.is_float(dtype) else total.float(), dtype)


def HannWindow(size: Tensor, *, output_datatype: int = 1, periodic: int = 1) -> Tensor:
    weights = [0.5, -0.5]
    return sum_of_cosines(size, periodic, weights, output_datatype)


def HammingWindow(size: Tensor, *, output_datatype: int = 1, periodic: int = 1) -> Tensor:
    weights = [25 / 46, -21 / 46]
    return sum_of_cosines(size, periodic, weights, output_datatype)


@since(29)
def HammingWindow(
    size: Tensor,
    *,
    alpha: float = 0.54,
    beta: float = 0.46,
    output_datatype: int = 1,
    periodic: int = 1,
) -> Tensor:
    weights = [alpha, -beta]
    return sum_of_cosines(size, periodic, weights, output_datatype)


def BlackmanWindow(size: Tensor, *, output_datatype: int = 1, periodic: int = 1) -> Tensor:
    weights = [0.42, -0.5, 0.08]
    return sum_of_cosines(size, periodic, weights, output_datatype)


def MelWeightMatrix(
    num_mel_bins: Tensor,
    dft_length: Tensor,
    sample_rate: Tensor,
    lower_edge_hertz: Tensor,
    upper_edge_hertz: Tensor,
    *,
    output_datatype: int = 1,
) -> Tensor:
    bands, length = onnx_sizes([onnx_number(num_mel_bins), onnx_number(dft_length)])
    # The mel scale is a multiple of log(1 + hertz / 700), and the multiple cancels.
    low, high = [log1p(edge.double() / 700) for edge in [lower_edge_hertz, upper_edge_hertz]]
    hertz = 700 * expm1(low + prim.iota([bands + 2], 0) * (high - low) / (bands + 2))
    corners = floor(hertz * (length + 1) / sample_rate)
    left, peak, right = corners[:-2], corners[1:-1], corners[2:]
    position = prim.iota([length // 2 + 1, 1], 0)
    slope = prim.select(
        position < peak, (position - left) / (peak - left), (right - position) / (right - peak)
    )
    weights = prim.select(position == peak, 1.0, prim.max(slope, 0.0))
    return prim.cast(weights, onnx_dtype(output_datatype))
