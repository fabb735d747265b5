# The layers of torch.nn.functional whose parameters differ from those of ATen's operator.


@strides("format of first")
def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    if prim.provably(numel(input) == 0):
        return prim.copy(input)
    if training:
        assert count_over(input, axes_but_channels(input)) != 1, (
            f"training needs more than one value for each channel of {prim.describe(input)}"
        )
    return torch.batch_norm(input, weight, bias, running_mean, running_var, training, momentum, eps)


def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    assert not use_input_stats or count_of(input.shape[2:]) != 1, (
        f"instance_norm needs more than one value for each channel of {prim.describe(input)}"
    )
    return torch.instance_norm(
        input, weight, bias, running_mean, running_var, use_input_stats, momentum, eps
    )


@strides("unknown if permuted")
def local_response_norm(
    input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0
) -> Tensor:
    assert input.dim() >= 3, f"{prim.describe(input)} has no spatial axes"
    if prim.provably(numel(input) == 0):
        return input
    padding = [0, 0] * (input.dim() - 2) + [size // 2, (size - 1) // 2]
    windows = prim.window(constant_pad_nd(input * input, padding), 1, input.size(1), size, 1, 1)
    return input / (prim.div(windows.sum(-1), size) * alpha + k) ** beta


@strides("preserved")
def normalize(
    input: Tensor, p: float = 2.0, dim: int | List[int] = 1, eps: float = 1e-12
) -> Tensor:
    x = upcast_half(input)
    # In f16, the default eps is zero.
    least = tensor_of(eps, input.dtype) if is_half_dtype(input.dtype) else eps
    return prim.cast(x / clamp_min(linalg_vector_norm(x, p, dim, True), least), input.dtype)


@helper
def limit_row_norms(weight: Tensor, indices: Tensor, max_norm: float | None, norm_type: float):
    if max_norm is not None:
        with prim.grad_mode(False):
            prim.assign(weight, embedding_renorm(weight, indices, max_norm, norm_type))


@helper
def padding_row(weight: Tensor, padding_idx: int | None) -> int:
    if padding_idx is None:
        return -1
    assert -len(weight) <= padding_idx < len(weight), f"there is no row {padding_idx} to pad with"
    return wrap_position(padding_idx, len(weight))


def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    limit_row_norms(weight, input, max_norm, norm_type)
    return torch.embedding(weight, input, padding_row(weight, padding_idx), scale_grad_by_freq)


def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    assert (offsets is None) == (input.dim() == 2), (
        "embedding_bag takes a matrix of indices, or a vector and offsets"
    )
    limit_row_norms(weight, input, max_norm, norm_type)
    return _embedding_bag(
        weight,
        flatten(input),
        arange(len(input)) * input.size(1) if offsets is None else offsets,
        scale_grad_by_freq,
        mode_code(["sum", "mean", "max"], mode),
        sparse,
        None if per_sample_weights is None else flatten(per_sample_weights),
        include_last_offset and offsets is not None,
        padding_row(weight, padding_idx),
    )[0]


@helper
def mode_code(modes: List[str], mode: str) -> int:
    assert mode in modes, f"the mode '{mode}' is not one of {modes}"
    return label_axis(modes, mode)


@linear_in_first
def unfold(
    input: Tensor,
    kernel_size: int | List[int],
    dilation: int | List[int] = 1,
    padding: int | List[int] = 0,
    stride: int | List[int] = 1,
) -> Tensor:
    return im2col(input, kernel_size, dilation, padding, stride)


@linear_in_first
def fold(
    input: Tensor,
    output_size: int | List[int],
    kernel_size: int | List[int],
    dilation: int | List[int] = 1,
    padding: int | List[int] = 0,
    stride: int | List[int] = 1,
) -> Tensor:
    return col2im(input, output_size, kernel_size, dilation, padding, stride)


@strides("unknown if channels last")
def interpolate(
    input: Tensor,
    size: int | List[int] | None = None,
    scale_factor: float | List[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    assert (size is None) != (scale_factor is None), "interpolate needs size or scale_factor"
    rank = input.dim() - 2
    factors = []
    if size is None:
        is_list = isinstance(scale_factor, (list, tuple))
        factors = list(scale_factor) if is_list else [scale_factor] * rank
        assert len(factors) == rank, f"{prim.describe(input)} needs {rank} scale factors"
        size = [resized_extent(extent, factor) for extent, factor in zip(input.shape[2:], factors)]
    if recompute_scale_factor:
        factors = []
    assert not antialias or mode in ["bilinear", "bicubic", "lanczos"], (
        f"the mode '{mode}' has no antialias"
    )
    if mode in ["nearest", "nearest-exact", "area"]:
        assert align_corners is None, f"the mode '{mode}' has no align_corners"
        if mode == "area":
            return adaptive_means(input, rank, size)
        return resized_nearest(input, rank, size, factors, 0.0 if mode == "nearest" else 0.5)
    assert mode != "lanczos" or (antialias and not align_corners), (
        "the mode 'lanczos' needs antialias, and has no align_corners"
    )
    code = mode_code(["linear", "bilinear", "trilinear", "bicubic", "lanczos"], mode)
    wanted, radius = [(1, 1), (2, 1), (3, 1), (2, 2), (2, 3)][code]
    return resized_smoothly(input, wanted, size, bool(align_corners), factors, antialias, radius)


@strides("unknown if channels last")
def upsample(
    input: Tensor, size=None, scale_factor=None, mode: str = "nearest", align_corners=None
):
    return interpolate(input, size, scale_factor, mode, align_corners)


@strides("unknown if channels last")
def upsample_nearest(input: Tensor, size=None, scale_factor=None) -> Tensor:
    return interpolate(input, size, scale_factor)


@strides("unknown if channels last")
def upsample_bilinear(input: Tensor, size=None, scale_factor=None) -> Tensor:
    return interpolate(input, size, scale_factor, "bilinear", True)


def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Tensor:
    method = mode_code(["bilinear", "nearest", "bicubic"], mode)
    padding = mode_code(["zeros", "border", "reflection"], padding_mode)
    return grid_sampler(input, grid, method, padding, bool(align_corners))


def affine_grid(theta: Tensor, size: List[int], align_corners: bool | None = None) -> Tensor:
    return affine_grid_generator(theta, size, bool(align_corners))


@helper
def power_pooled(
    x: Tensor, rank: int, order: float, kernel_size, stride, ceil_mode: bool
) -> Tensor:
    sliding = pool_sliding(x, rank, kernel_size, stride, 0, 1, ceil_mode)
    assert order != 0, "the norm_type of lp_pool cannot be zero"
    if abs(order) == math.inf:
        return window_peaks(abs(x), sliding) if order > 0 else -window_peaks(-abs(x), sliding)
    means = window_means(x**order, sliding, True, None)
    return (sign(means) * relu(abs(means)) * count_of(sliding.kernel)) ** (1 / order)


@helper
def unpooled_by_kernel(
    x: Tensor, indices: Tensor, rank: int, kernel_size, stride, padding, output_size
):
    if output_size is not None:
        return unpooled_checked(x, indices, list(output_size)[-rank:])
    kernel = per_axis(kernel_size, rank, "kernel_size")
    strides = kernel if stride is None else per_axis(stride, rank, "stride")
    layout = zip(x.shape[-rank:], kernel, strides, per_axis(padding, rank, "padding"))
    sizes = [(count - 1) * step + width - 2 * before for count, width, step, before in layout]
    return unpooled_checked(x, indices, sizes)


@strides("unknown if permuted")
def max_pool1d(
    input: Tensor,
    kernel_size: int | List[int],
    stride: int | List[int] | None = None,
    padding: int | List[int] = 0,
    dilation: int | List[int] = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
):
    sliding = pool_sliding(input, 1, kernel_size, stride, padding, dilation, ceil_mode)
    return peaks_with_indices(input, sliding) if return_indices else window_peaks(input, sliding)


@strides("unknown if permuted")
def adaptive_max_pool1d(input: Tensor, output_size, return_indices: bool = False):
    results = adaptive_peaks(input, 1, output_size)
    return results if return_indices else results[0]


def max_unpool1d(
    input: Tensor, indices: Tensor, kernel_size, stride=None, padding=0, output_size=None
):
    return unpooled_by_kernel(input, indices, 1, kernel_size, stride, padding, output_size)


@strides("unknown if channels last")
def lp_pool1d(input: Tensor, norm_type: float, kernel_size, stride=None, ceil_mode: bool = False):
    return power_pooled(input, 1, norm_type, kernel_size, stride, ceil_mode)


@strides("format of first")
def max_pool2d(
    input: Tensor,
    kernel_size: int | List[int],
    stride: int | List[int] | None = None,
    padding: int | List[int] = 0,
    dilation: int | List[int] = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
):
    sliding = pool_sliding(input, 2, kernel_size, stride, padding, dilation, ceil_mode)
    return peaks_with_indices(input, sliding) if return_indices else window_peaks(input, sliding)


@strides("format of first")
def adaptive_max_pool2d(input: Tensor, output_size, return_indices: bool = False):
    results = adaptive_peaks(input, 2, output_size)
    return results if return_indices else results[0]


@strides("format of first")
def max_unpool2d(
    input: Tensor, indices: Tensor, kernel_size, stride=None, padding=0, output_size=None
):
    return unpooled_by_kernel(input, indices, 2, kernel_size, stride, padding, output_size)


@strides("unknown if channels last")
def lp_pool2d(input: Tensor, norm_type: float, kernel_size, stride=None, ceil_mode: bool = False):
    return power_pooled(input, 2, norm_type, kernel_size, stride, ceil_mode)


@strides("unknown if permuted")
def max_pool3d(
    input: Tensor,
    kernel_size: int | List[int],
    stride: int | List[int] | None = None,
    padding: int | List[int] = 0,
    dilation: int | List[int] = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
):
    sliding = pool_sliding(input, 3, kernel_size, stride, padding, dilation, ceil_mode)
    return peaks_with_indices(input, sliding) if return_indices else window_peaks(input, sliding)


@strides("unknown if permuted")
def adaptive_max_pool3d(input: Tensor, output_size, return_indices: bool = False):
    results = adaptive_peaks(input, 3, output_size)
    return results if return_indices else results[0]


@strides("unknown if permuted")
def max_unpool3d(
    input: Tensor, indices: Tensor, kernel_size, stride=None, padding=0, output_size=None
):
    return unpooled_by_kernel(input, indices, 3, kernel_size, stride, padding, output_size)


@strides("unknown if permuted")
def lp_pool3d(input: Tensor, norm_type: float, kernel_size, stride=None, ceil_mode: bool = False):
    return power_pooled(input, 3, norm_type, kernel_size, stride, ceil_mode)


@helper
def fractional_pooled(pool, rank: int, x: Tensor, kernel_size, output_size, output_ratio, samples):
    assert output_size is not None or output_ratio is not None, (
        "fractional max pooling needs an output_size or an output_ratio"
    )
    if output_size is None:
        ratios = [output_ratio] * rank if isinstance(output_ratio, Scalar) else output_ratio
        output_size = [int(extent * ratio) for extent, ratio in zip(x.shape[-rank:], ratios)]
    if samples is None:
        batch = 1 if x.dim() == rank + 1 else x.size(0)
        samples = rand([batch, x.size(-rank - 1), rank], dtype=x.dtype)
    widths = [kernel_size] * rank if isinstance(kernel_size, int) else kernel_size
    counts = [output_size] * rank if isinstance(output_size, int) else output_size
    return pool(x, widths, counts, samples)


def fractional_max_pool2d(
    input: Tensor,
    kernel_size: int | List[int],
    output_size: int | List[int] | None = None,
    output_ratio: float | List[float] | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
):
    options = (kernel_size, output_size, output_ratio, _random_samples)
    pair = fractional_pooled(torch.fractional_max_pool2d, 2, input, *options)
    return pair if return_indices else pair[0]


def fractional_max_pool3d(
    input: Tensor,
    kernel_size: int | List[int],
    output_size: int | List[int] | None = None,
    output_ratio: float | List[float] | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
):
    options = (kernel_size, output_size, output_ratio, _random_samples)
    pair = fractional_pooled(torch.fractional_max_pool3d, 3, input, *options)
    return pair if return_indices else pair[0]
