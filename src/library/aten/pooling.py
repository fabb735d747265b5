# Pooling is a reduction over sliding windows of a padded tensor. The spatial axes are the last
# ones, and each window adds one axis after them.


@strides("unknown if permuted")
def max_pool1d(
    self: Tensor,
    kernel_size: int | List[int],
    stride: int | List[int] | None = None,
    padding: int | List[int] = 0,
    dilation: int | List[int] = 1,
    ceil_mode: bool = False,
) -> Tensor:
    return window_peaks(
        self, pool_sliding(self, 1, kernel_size, stride, padding, dilation, ceil_mode)
    )


@strides("unknown if permuted")
def max_pool1d_with_indices(
    self: Tensor,
    kernel_size: int | List[int],
    stride: int | List[int] | None = None,
    padding: int | List[int] = 0,
    dilation: int | List[int] = 1,
    ceil_mode: bool = False,
):
    sliding = pool_sliding(self, 1, kernel_size, stride, padding, dilation, ceil_mode)
    return peaks_with_indices(self, sliding)


@strides("unknown if channels last")
def avg_pool1d(
    self: Tensor,
    kernel_size: int | List[int],
    stride: int | List[int] | None = None,
    padding: int | List[int] = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    sliding = pool_sliding(self, 1, kernel_size, stride, padding, 1, ceil_mode)
    return window_means(self, sliding, count_include_pad, divisor_override)


@strides("unknown if channels last")
def adaptive_avg_pool1d(self: Tensor, output_size: int | List[int | None]) -> Tensor:
    return adaptive_means(self, 1, output_size)


@strides("unknown if permuted")
def adaptive_max_pool1d(self: Tensor, output_size: int | List[int | None]):
    return adaptive_peaks(self, 1, output_size)


@strides("format of first")
def max_pool2d(
    self: Tensor,
    kernel_size: int | List[int],
    stride: int | List[int] | None = None,
    padding: int | List[int] = 0,
    dilation: int | List[int] = 1,
    ceil_mode: bool = False,
) -> Tensor:
    return window_peaks(
        self, pool_sliding(self, 2, kernel_size, stride, padding, dilation, ceil_mode)
    )


@strides("format of first")
def max_pool2d_with_indices(
    self: Tensor,
    kernel_size: int | List[int],
    stride: int | List[int] | None = None,
    padding: int | List[int] = 0,
    dilation: int | List[int] = 1,
    ceil_mode: bool = False,
):
    sliding = pool_sliding(self, 2, kernel_size, stride, padding, dilation, ceil_mode)
    return peaks_with_indices(self, sliding)


@strides("format of first")
def avg_pool2d(
    self: Tensor,
    kernel_size: int | List[int],
    stride: int | List[int] | None = None,
    padding: int | List[int] = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    sliding = pool_sliding(self, 2, kernel_size, stride, padding, 1, ceil_mode)
    return window_means(self, sliding, count_include_pad, divisor_override)


@strides("format of first")
def adaptive_avg_pool2d(self: Tensor, output_size: int | List[int | None]) -> Tensor:
    return adaptive_means(self, 2, output_size)


@strides("format of first")
def adaptive_max_pool2d(self: Tensor, output_size: int | List[int | None]):
    return adaptive_peaks(self, 2, output_size)


@strides("format of first")
def _adaptive_avg_pool2d(self: Tensor, output_size: List[int]) -> Tensor:
    return adaptive_means(self, 2, output_size)


@strides("format of first")
def max_unpool2d(self: Tensor, indices: Tensor, output_size: List[int]) -> Tensor:
    return unpooled_checked(self, indices, output_size)


@strides("unknown if permuted")
def max_pool3d(
    self: Tensor,
    kernel_size: int | List[int],
    stride: int | List[int] | None = None,
    padding: int | List[int] = 0,
    dilation: int | List[int] = 1,
    ceil_mode: bool = False,
) -> Tensor:
    return window_peaks(
        self, pool_sliding(self, 3, kernel_size, stride, padding, dilation, ceil_mode)
    )


@strides("unknown if permuted")
def max_pool3d_with_indices(
    self: Tensor,
    kernel_size: int | List[int],
    stride: int | List[int] | None = None,
    padding: int | List[int] = 0,
    dilation: int | List[int] = 1,
    ceil_mode: bool = False,
):
    sliding = pool_sliding(self, 3, kernel_size, stride, padding, dilation, ceil_mode)
    return peaks_with_indices(self, sliding)


@strides("unknown if permuted")
def avg_pool3d(
    self: Tensor,
    kernel_size: int | List[int],
    stride: int | List[int] | None = None,
    padding: int | List[int] = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    sliding = pool_sliding(self, 3, kernel_size, stride, padding, 1, ceil_mode)
    return window_means(self, sliding, count_include_pad, divisor_override)


@strides("unknown if permuted")
def adaptive_avg_pool3d(self: Tensor, output_size: int | List[int | None]) -> Tensor:
    return adaptive_means(self, 3, output_size)


@strides("unknown if permuted")
def adaptive_max_pool3d(self: Tensor, output_size: int | List[int | None]):
    return adaptive_peaks(self, 3, output_size)


@strides("unknown if permuted")
def _adaptive_avg_pool3d(self: Tensor, output_size: List[int]) -> Tensor:
    return adaptive_means(self, 3, output_size)


@strides("unknown if permuted")
def max_unpool3d(
    self: Tensor, indices: Tensor, output_size: List[int], stride=None, padding=None
) -> Tensor:
    return unpooled_checked(self, indices, output_size)


@linear_in_first
def im2col(
    self: Tensor,
    kernel_size: int | List[int],
    dilation: int | List[int],
    padding: int | List[int],
    stride: int | List[int],
) -> Tensor:
    sliding = sliding_over(pooled_extents(self, 2), kernel_size, stride, padding, dilation, False)
    patches = movedim(windows_of(self, sliding, 0), [-2, -1], [-4, -3])
    columns = [self.size(-3) * count_of(sliding.kernel), count_of(sliding.counts)]
    return prim.reshape(prim.copy(patches), self.shape[:-3] + columns)


@linear_in_first
def col2im(
    self: Tensor,
    output_size: int | List[int],
    kernel_size: int | List[int],
    dilation: int | List[int],
    padding: int | List[int],
    stride: int | List[int],
) -> Tensor:
    extents = checked_shape(per_axis(output_size, 2, "output_size"))
    sliding = sliding_over(extents, kernel_size, stride, padding, dilation, False)
    leading = self.shape[:-2] + [self.size(-2) // count_of(sliding.kernel)]
    assert self.size(-1) == count_of(sliding.counts), (
        f"{prim.describe(self)} does not hold {count_of(sliding.counts)} patches"
    )
    patches = reshape(self, leading + sliding.kernel + sliding.counts)
    # This is the transpose of taking windows, along one axis and then the other.
    total = movedim(
        patches.long() if self.dtype == torch.bool else upcast_half(patches), [-4, -3], [-2, -1]
    )
    for axis in [1, 0]:
        before, along = sliding.padding[axis], len(leading) + axis
        padded = unwindowed(
            total, along, extents[axis] + 2 * before, sliding.stride[axis], sliding.dilation[axis]
        )
        total = sliced(padded, along, before, extents[axis])
    return prim.copy(prim.cast(total, self.dtype))
