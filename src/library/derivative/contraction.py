# The derivatives of matmul, conv and fft, which are products, convolutions and transforms again.

MANY_CHANNELS = 64


def matmul(grad, result, a, b):
    return prim.matmul(grad, matrices_transposed(b)), prim.matmul(matrices_transposed(a), grad)


@helper
def spread_by_windows(grad, weight, sizes, strides, low, high, dilations) -> Tensor:
    """The gradient of each window is one product, which reads the weights as they lie."""
    count = len(strides)
    shape = prim.shape(grad)
    kernel = prim.shape(weight)
    spatial = list(range(1, 1 + count))
    pixels = [shape[0]] + shape[2:]
    rows = prim.permute(grad, [0] + [axis + 1 for axis in spatial] + [1])
    rows = prim.reshape(rows, [count_of(pixels), kernel[0]])
    image = prim.matmul(rows, prim.reshape(weight, [kernel[0], count_of(kernel[1:])]))
    image = prim.reshape(image, pixels + kernel[1:])
    for axis in reversed(range(count)):
        length = low[axis] + sizes[2 + axis] + high[axis]
        image = unwindowed(image, 1 + axis, length, strides[axis], dilations[axis])
        image = part_along(image, 1 + axis, low[axis], sizes[2 + axis])
    return prim.permute(image, [0, count + 1] + spatial)


@helper
def suits_windows(grad, weight, strides, groups: int) -> bool:
    """A convolution would rearrange weights that change on every call. That does not pay for few
    positions, nor with strides, which make it multiply zeros too."""
    sizes = prim.shape(grad)
    if groups != 1 or not prim.requires_grad(weight):
        return False
    if count_of(strides) > 1:
        return prim.provably(sizes[1] >= MANY_CHANNELS)
    return prim.provably(2 * sizes[0] * count_of(sizes[2:]) <= sizes[1])


def conv(grad, result, x, weight, strides, low, high, dilations, groups):
    sizes = prim.shape(x)
    if suits_windows(grad, weight, strides, groups):
        spread = spread_by_windows(grad, weight, sizes, strides, low, high, dilations)
    else:
        spread = transposed_convolution(grad, weight, strides, low, sizes[2:], dilations, groups)
    rule = choose_kernel_gradient(grad, weight, groups)
    kernel = rule(grad, x, weight, strides, low, high, dilations, groups)
    return prim.conform(spread, sizes), kernel


def fft(grad, result, parts, axis, size, count, inverse, real, doubles, scaling):
    seeds = [grad] if real else [selected(grad, grad.dim() - 1, part) for part in [0, 1]]
    takes_real = len(parts) == 1
    length = parts[0].size(axis)
    back = prim.fft(seeds, axis, size, length, 1 - inverse, takes_real, doubles, scaling)
    return [back] if takes_real else [selected(back, back.dim() - 1, part) for part in [0, 1]]
