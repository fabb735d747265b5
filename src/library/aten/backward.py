# The backward operators that PyTorch puts into traced training graphs. Most differentiate their
# forward operator, whose unused value is then dropped.


@helper
def pulled_back(function, inputs: List[Tensor], grad: Tensor) -> List[Tensor]:
    keeps_history = prim.grad_enabled()
    with prim.grad_mode(True):
        sources = [tracked(x, keeps_history) for x in inputs]
        output = function(*sources)
    seed = prim.conform(grad, output.shape) if grad.dim() == output.dim() else grad.view_as(output)
    found = prim.gradients([output], [seed], sources, keeps_history)
    has_history = any([prim.requires_grad(x) for x in inputs + [grad]])
    return found if has_history else [prim.copy(prim.detach(gradient)) for gradient in found]


@helper
def only_wanted(gradients: List[Tensor], output_mask: List[bool]):
    return tuple([gradient if wanted else None for gradient, wanted in zip(gradients, output_mask)])


def convolution_backward(
    grad_output: Tensor,
    input: Tensor,
    weight: Tensor,
    bias_sizes: List[int] | None,
    stride: List[int],
    padding: List[int],
    dilation: List[int],
    transposed: bool,
    output_padding: List[int],
    groups: int,
    output_mask: List[bool],
):
    options = (stride, padding, dilation, transposed, output_padding, groups)
    found = pulled_back(
        lambda x, w: convolution(x, w, None, *options), [input, weight], grad_output
    )
    return only_wanted(found + [grad_output.sum(axes_but_channels(grad_output))], output_mask)


def avg_pool2d_backward(grad_output: Tensor, self: Tensor, *options) -> Tensor:
    return pulled_back(lambda x: avg_pool2d(x, *options), [self], grad_output)[0]


def avg_pool3d_backward(grad_output: Tensor, self: Tensor, *options) -> Tensor:
    return pulled_back(lambda x: avg_pool3d(x, *options), [self], grad_output)[0]


def _adaptive_avg_pool2d_backward(grad_output: Tensor, self: Tensor) -> Tensor:
    sizes = grad_output.shape[-2:]
    return pulled_back(lambda x: adaptive_means(x, 2, sizes), [self], grad_output)[0]


def max_pool2d_with_indices_backward(
    grad_output: Tensor,
    self: Tensor,
    kernel_size,
    stride,
    padding,
    dilation,
    ceil_mode: bool,
    indices: Tensor,
) -> Tensor:
    return unpooled(grad_output, indices, self.shape, 2, "sum")


@helper
def norm_gradients(gradients: List[Tensor], input: Tensor, weight: Tensor | None, mask: List[bool]):
    """Each has the dtype of its operand, also where the statistics are wider."""
    of_parameters = input.dtype if weight is None else weight.dtype
    dtypes = [input.dtype, of_parameters, of_parameters]
    return only_wanted([prim.cast(x, dtype) for x, dtype in zip(gradients, dtypes)], mask)


def native_layer_norm_backward(
    grad_out: Tensor,
    input: Tensor,
    normalized_shape: List[int],
    mean: Tensor,
    rstd: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    output_mask: List[bool],
):
    axes = normalized_axes(input, normalized_shape, [])
    standard = (input - mean) * rstd
    weighted = grad_out if weight is None else grad_out * weight
    gradients = [
        standardized_input_gradient(weighted, standard, rstd, axes),
        sum_to_size(grad_out * standard, normalized_shape),
        sum_to_size(prim.copy(grad_out), normalized_shape),
    ]
    return norm_gradients(gradients, input, weight, output_mask)


def native_group_norm_backward(
    grad_out: Tensor,
    input: Tensor,
    mean: Tensor,
    rstd: Tensor,
    weight: Tensor | None,
    N: int,
    C: int,
    HxW: int,
    group: int,
    output_mask: List[bool],
):
    grouped = [N, group, C // group, HxW]
    scale = reshape(rstd, [N, group, 1, 1])
    standard = (reshape(input, grouped) - reshape(mean, scale.shape)) * scale
    grad = reshape(grad_out, grouped)
    weighted = grad if weight is None else grad * reshape(weight, [group, C // group, 1])
    gradients = [
        reshape(standardized_input_gradient(weighted, standard, scale, [2, 3]), input.shape),
        flatten((grad * standard).sum([0, 3])),
        flatten(grad.sum([0, 3])),
    ]
    return norm_gradients(gradients, input, weight, output_mask)


def native_batch_norm_backward(
    grad_out: Tensor,
    input: Tensor,
    weight: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    save_mean: Tensor | None,
    save_invstd: Tensor | None,
    train: bool,
    eps: float,
    output_mask: List[bool],
):
    axes = axes_but_channels(input)
    scale = per_channel(save_invstd if train else rsqrt(running_var + eps), input)
    standard = (input - per_channel(save_mean if train else running_mean, input)) * scale
    gain = scale if weight is None else scale * per_channel(weight, input)
    to_input = (
        standardized_input_gradient(grad_out, standard, gain, axes) if train else grad_out * gain
    )
    gradients = [to_input, (grad_out * standard).sum(axes), grad_out.sum(axes)]
    return norm_gradients(gradients, input, weight, output_mask)


def _softmax_backward_data(grad_output: Tensor, output: Tensor, dim: int, input_dtype: torch.dtype):
    axes = reduced_axes(output, dim)
    return prim.cast(softmax_along_gradient(grad_output, output, None, axes, False)[0], input_dtype)


def _log_softmax_backward_data(
    grad_output: Tensor, output: Tensor, dim: int, input_dtype: torch.dtype
):
    axes = reduced_axes(output, dim)
    return prim.cast(log_softmax_along_gradient(grad_output, output, None, axes)[0], input_dtype)


def native_dropout_backward(grad_output: Tensor, mask: Tensor, scale: float) -> Tensor:
    return grad_output * mask * scale


def threshold_backward(grad_output: Tensor, self: Tensor, threshold: Scalar) -> Tensor:
    return where(self <= threshold, 0.0, grad_output)


def sigmoid_backward(grad_output: Tensor, output: Tensor) -> Tensor:
    return grad_output * (1 - output) * output


def tanh_backward(grad_output: Tensor, output: Tensor) -> Tensor:
    return grad_output * (1 - output * output)


def _adaptive_avg_pool3d_backward(grad_output: Tensor, self: Tensor) -> Tensor:
    sizes = grad_output.shape[-3:]
    return pulled_back(lambda x: adaptive_means(x, 3, sizes), [self], grad_output)[0]


def max_pool3d_with_indices_backward(grad_output: Tensor, self: Tensor, *options) -> Tensor:
    return unpooled(grad_output, options[-1], self.shape, 3, "sum")


def adaptive_max_pool2d_backward(grad_output: Tensor, self: Tensor, indices: Tensor) -> Tensor:
    return unpooled(grad_output, indices, self.shape, 2, "sum")


def adaptive_max_pool3d_backward(grad_output: Tensor, self: Tensor, indices: Tensor) -> Tensor:
    return unpooled(grad_output, indices, self.shape, 3, "sum")


def replication_pad1d_backward(grad_output: Tensor, self: Tensor, padding: List[int]) -> Tensor:
    return pulled_back(lambda x: replication_pad1d(x, padding), [self], grad_output)[0]


def replication_pad2d_backward(grad_output: Tensor, self: Tensor, padding: List[int]) -> Tensor:
    return pulled_back(lambda x: replication_pad2d(x, padding), [self], grad_output)[0]


def replication_pad3d_backward(grad_output: Tensor, self: Tensor, padding: List[int]) -> Tensor:
    return pulled_back(lambda x: replication_pad3d(x, padding), [self], grad_output)[0]


@helper
def resized_back(resize, grad: Tensor, output_size: List[int], input_size: List[int], *options):
    source = filled(input_size, 0, grad.dtype)
    return pulled_back(lambda x: resize(x, output_size, *options), [source], grad)[0]


def upsample_nearest1d_backward(grad_output: Tensor, *options) -> Tensor:
    return resized_back(upsample_nearest1d, grad_output, *options)


def upsample_nearest3d_backward(grad_output: Tensor, *options) -> Tensor:
    return resized_back(upsample_nearest3d, grad_output, *options)


def _upsample_nearest_exact1d_backward(grad_output: Tensor, *options) -> Tensor:
    return resized_back(_upsample_nearest_exact1d, grad_output, *options)


def _upsample_nearest_exact2d_backward(grad_output: Tensor, *options) -> Tensor:
    return resized_back(_upsample_nearest_exact2d, grad_output, *options)


def _upsample_nearest_exact3d_backward(grad_output: Tensor, *options) -> Tensor:
    return resized_back(_upsample_nearest_exact3d, grad_output, *options)


def upsample_linear1d_backward(grad_output: Tensor, *options) -> Tensor:
    return resized_back(upsample_linear1d, grad_output, *options)


def upsample_bilinear2d_backward(grad_output: Tensor, *options) -> Tensor:
    return resized_back(upsample_bilinear2d, grad_output, *options)


def upsample_bicubic2d_backward(grad_output: Tensor, *options) -> Tensor:
    return resized_back(upsample_bicubic2d, grad_output, *options)


def upsample_trilinear3d_backward(grad_output: Tensor, *options) -> Tensor:
    return resized_back(upsample_trilinear3d, grad_output, *options)


def _upsample_bilinear2d_aa_backward(grad_output: Tensor, *options) -> Tensor:
    return resized_back(_upsample_bilinear2d_aa, grad_output, *options)


def _upsample_bicubic2d_aa_backward(grad_output: Tensor, *options) -> Tensor:
    return resized_back(_upsample_bicubic2d_aa, grad_output, *options)


def grid_sampler_2d_backward(grad_output: Tensor, input: Tensor, grid: Tensor, *options):
    found = pulled_back(lambda x, g: grid_sampler(x, g, *options[:3]), [input, grid], grad_output)
    return only_wanted(found, [options[3][0], True])


def grid_sampler_3d_backward(grad_output: Tensor, input: Tensor, grid: Tensor, *options):
    return grid_sampler_2d_backward(grad_output, input, grid, *options)


def _cdist_backward(grad: Tensor, x1: Tensor, x2: Tensor, p: float, cdist: Tensor) -> Tensor:
    if prim.provably(count_of(grad.shape[:-2]) == 0):
        return zeros_like(x1)
    whole = prim.expand(x1, grad.shape[:-2] + x1.shape[-2:])
    return pulled_back(lambda x: torch.cdist(x, x2, p), [whole], grad)[0]


def _pdist_backward(grad: Tensor, self: Tensor, p: float, pdist: Tensor) -> Tensor:
    return pulled_back(lambda x: torch.pdist(x, p), [self], grad)[0]


def softshrink_backward(grad_output: Tensor, self: Tensor, lambd: Scalar) -> Tensor:
    return where(abs(self) <= lambd, 0.0, grad_output)


def hardshrink_backward(grad_out: Tensor, self: Tensor, lambd: Scalar) -> Tensor:
    return softshrink_backward(grad_out, self, lambd)


def upsample_nearest2d_backward(grad_output: Tensor, *options) -> Tensor:
    return resized_back(upsample_nearest2d, grad_output, *options)


def _upsample_lanczos2d_aa_backward(grad_output: Tensor, *options) -> Tensor:
    return resized_back(_upsample_lanczos2d_aa, grad_output, *options)


def reflection_pad1d_backward(grad_output: Tensor, self: Tensor, padding: List[int]) -> Tensor:
    return pulled_back(lambda x: reflection_pad1d(x, padding), [self], grad_output)[0]


def reflection_pad2d_backward(grad_output: Tensor, self: Tensor, padding: List[int]) -> Tensor:
    return pulled_back(lambda x: reflection_pad2d(x, padding), [self], grad_output)[0]


def reflection_pad3d_backward(grad_output: Tensor, self: Tensor, padding: List[int]) -> Tensor:
    return pulled_back(lambda x: reflection_pad3d(x, padding), [self], grad_output)[0]


def fractional_max_pool2d_backward(grad_output: Tensor, self: Tensor, *options) -> Tensor:
    return unpooled(grad_output, options[-1], self.shape, 2, "sum")


def fractional_max_pool3d_backward(grad_output: Tensor, self: Tensor, *options) -> Tensor:
    return unpooled(grad_output, options[-1], self.shape, 3, "sum")


def batch_norm_backward(grad_out: Tensor, input: Tensor, *options):
    return native_batch_norm_backward(grad_out, input, *options[:-1])


def _weight_norm_interface_backward(
    grad_w: Tensor, saved_v: Tensor, saved_g: Tensor, saved_norms: Tensor, dim: int
):
    return tuple(pulled_back(lambda v, g: _weight_norm(v, g, dim), [saved_v, saved_g], grad_w))


@linear_in_first
def select_backward(grad_output: Tensor, input_sizes: List[int], dim: int, index: int) -> Tensor:
    return select_scatter(filled(input_sizes, 0, grad_output.dtype), grad_output, dim, index)


@linear_in_first
def slice_backward(
    grad_output: Tensor, input_sizes: List[int], dim: int, start: int, end: int, step: int
) -> Tensor:
    whole = filled(input_sizes, 0, grad_output.dtype)
    return slice_scatter(whole, grad_output, dim, start, end, step)


@linear_in_first
def diagonal_backward(
    grad_output: Tensor, input_sizes: List[int], offset: int, dim1: int, dim2: int
) -> Tensor:
    whole = filled(input_sizes, 0, grad_output.dtype)
    return diagonal_scatter(whole, grad_output, offset, dim1, dim2)


@linear_in_first
def unfold_backward(
    grad_in: Tensor, input_sizes: List[int], dim: int, size: int, step: int
) -> Tensor:
    whole = filled(input_sizes, 0, grad_in.dtype)
    return pulled_back(lambda x: unfold(x, dim, size, step), [whole], grad_in)[0]


@linear_in_first
def masked_scatter_backward(grad_output: Tensor, mask: Tensor, sizes: List[int]) -> Tensor:
    source = filled(sizes, 0, grad_output.dtype)
    target = zeros_like(grad_output)
    return pulled_back(lambda x: masked_scatter(target, mask, x), [source], grad_output)[0]
