# The gradient of a convolution's kernel, as matmuls or as another convolution.

FEW_CHANNELS = 8


def matrices_transposed(x: Tensor) -> Tensor:
    rank = len(prim.shape(x))
    return prim.permute(x, list(range(rank - 2)) + [rank - 1, rank - 2])


def kernel_gradient(grad, x, weight, strides, low, high, dilations, groups: int) -> Tensor:
    """For each group, the gradient's [outputs, positions] times the windows' [positions, taps]."""
    count = len(strides)
    sizes = prim.shape(grad)
    kernel = prim.shape(weight)
    windows = prim.pad(x, prim.tensor(0, prim.dtype(x)), [0, 0] + low, [0, 0] + high)
    for axis in range(count):
        windows = prim.window(
            windows, 2 + axis, sizes[2 + axis], kernel[2 + axis], strides[axis], dilations[axis]
        )
    spatial = list(range(2, 2 + count))
    taps = [axis + count for axis in spatial]
    positions = sizes[0] * count_of(sizes[2:])
    columns = prim.permute(windows, [1] + taps + [0] + spatial)
    columns = prim.reshape(columns, [groups, count_of(kernel[1:]), positions])
    rows = prim.permute(grad, [1, 0] + spatial)
    rows = prim.reshape(rows, [groups, kernel[0] // groups, positions])
    return prim.reshape(prim.matmul(rows, matrices_transposed(columns)), kernel)


def channels_last_windows(grad, x, weight, strides, low, high, dilations, groups: int) -> Tensor:
    """[batch, positions.., groups, channels of a group, taps..]"""
    sizes = prim.shape(grad)
    kernel = prim.shape(weight)
    windows = prim.pad(
        movedim(x, 1, -1), prim.tensor(0, prim.dtype(x)), [0] + low + [0], [0] + high + [0]
    )
    windows = prim.reshape(windows, prim.shape(windows)[:-1] + [groups, kernel[1]])
    for axis in range(len(strides)):
        windows = prim.window(
            windows, 1 + axis, sizes[2 + axis], kernel[2 + axis], strides[axis], dilations[axis]
        )
    return windows


def depthwise_gradient(grad, x, weight, strides, low, high, dilations, groups: int) -> Tensor:
    """No product would fill a tile. As a sum over positions, it has the channels for its lanes."""
    count = len(strides)
    windows = channels_last_windows(grad, x, weight, strides, low, high, dilations, groups)
    windows = movedim(windows, count + 1, -1)
    factors = movedim(grad, 1, -1)
    factors = prim.reshape(factors, prim.shape(factors)[:-1] + [1] * (count + 1) + [groups])
    sums = prim.reduce(prim.mul(windows, factors), list(range(count + 1)), "sum")
    return prim.reshape(movedim(sums, -1, 0), prim.shape(weight))


def kernel_gradient_by_taps(grad, x, weight, strides, low, high, dilations, groups: int) -> Tensor:
    """One product for each tap, or each line of taps. In a channels-last image its columns lie side
    by side, so no window is copied."""
    count = len(strides)
    sizes = prim.shape(grad)
    kernel = prim.shape(weight)
    windows = channels_last_windows(grad, x, weight, strides, low, high, dilations, groups)
    apart = count - 1 if groups == 1 and dilations[-1] == 1 else count
    taps = list(range(count + 3, 2 * count + 3))
    pixels = list(range(count + 1))
    columns = prim.permute(
        windows, [count + 1] + taps[:apart] + pixels + taps[apart:] + [count + 2]
    )
    batch = [groups] + kernel[2 : 2 + apart]
    matrix = [kernel[0] // groups, sizes[0] * count_of(sizes[2:])]
    columns = prim.reshape(columns, batch + [matrix[1], count_of(kernel[2 + apart :]) * kernel[1]])
    rows = prim.reshape(movedim(grad, 1, 0), [groups] + [1] * apart + matrix)
    products = prim.matmul(prim.broadcast(rows, batch + matrix), columns)
    products = prim.reshape(products, batch + matrix[:1] + kernel[2 + apart :] + [kernel[1]])
    return prim.reshape(movedim(products, [apart + 1, -1], [1, 2]), kernel)


def choose_kernel_gradient(grad, weight, groups: int):
    sizes = prim.shape(grad)
    kernel = prim.shape(weight)
    if groups > 1 and prim.provably(kernel[1] < FEW_CHANNELS):
        is_depthwise = prim.provably(kernel[0] * kernel[1] == groups) and groups >= FEW_CHANNELS
        return depthwise_gradient if is_depthwise else kernel_gradient
    # With few positions, copying the windows costs less than reordering the taps' products.
    is_small = prim.provably(sizes[0] * count_of(sizes[2:]) < 2 * sizes[1])
    return kernel_gradient if is_small else kernel_gradient_by_taps
