# The derivatives of matmul and conv, which are products and convolutions again.


@helper
def matrices_transposed(x: Tensor) -> Tensor:
    rank = len(prim.shape(x))
    return prim.permute(x, list(range(rank - 2)) + [rank - 1, rank - 2])


def matmul(grad, result, a, b):
    return prim.matmul(grad, matrices_transposed(b)), prim.matmul(matrices_transposed(a), grad)


@helper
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


def conv(grad, result, x, weight, strides, low, high, dilations, groups):
    sizes = prim.shape(x)
    spread = convolved_by_phases(grad, weight, strides, low, sizes[2:], dilations, groups)
    return (
        prim.conform(spread, sizes),
        kernel_gradient(grad, x, weight, strides, low, high, dilations, groups),
    )
