# Operators that only the dispatcher calls, and that make_fx therefore records: the kernels behind
# public operators, and the helpers of forward-mode differentiation and of functionalization.


def _efficientzerotensor(
    size: List[int],
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
) -> Tensor:
    return zeros(size, dtype=dtype)


def _has_same_storage_numel(self: Tensor | Complex, other: Tensor | Complex) -> bool:
    return prim.storage_count(real(self)) == prim.storage_count(real(other))


@helper
def zeros_laid_out_like(other: Tensor, batch: List[int]) -> Tensor:
    result = zeros(batch + other.shape, dtype=other.dtype)
    if prim.is_surely_contiguous(other):
        return result
    if not prim.knows_strides(other) or prim.storage_count(other) != numel(other):
        return prim.without_strides(result)
    return with_strides(result, prim.strides(result)[: len(batch)] + prim.strides(other))


@strides("as made")
def _new_zeros_with_same_feature_meta(
    self: Tensor | Complex, other: Tensor | Complex, *, self_num_batch_dims: int = 0
):
    """A tangent, which is laid out like its primal."""
    batch = self.shape[:self_num_batch_dims]
    if isinstance(other, Complex):
        return Complex(
            zeros_laid_out_like(other.real, batch), zeros_laid_out_like(other.imag, batch)
        )
    return zeros_laid_out_like(other, batch)


@linear_in_first
def _reshape_alias(self: Tensor, size: List[int], stride: List[int]) -> Tensor:
    return view(self, size)


@linear_in_first
def _reshape_alias_copy(self: Tensor, size: List[int], stride: List[int]) -> Tensor:
    return view_copy(self, size)


@linear_in_first
def _reshape_copy(self: Tensor, size: List[int]) -> Tensor:
    return view_copy(self, size)


@linear_in_first
def _lazy_clone(self: Tensor) -> Tensor:
    return clone(self)


@strides("as made")
def _conj(self: Tensor | Complex):
    return conj(self)


def _conj_copy(self: Tensor | Complex):
    return clone(conj_physical(self))


def _conj_physical(self: Tensor | Complex):
    return clone(conj_physical(self))


@linear_in_first
def _neg_view(self: Tensor) -> Tensor:
    return prim.negated(self)


@linear_in_first
def _neg_view_copy(self: Tensor) -> Tensor:
    return -self


def view_as_complex_copy(self: Tensor) -> Complex:
    return view_as_complex(prim.copy(self))


def view_as_real_copy(self: Complex) -> Tensor:
    return stack([self.real, self.imag], -1)


def unsafe_split_with_sizes(self: Tensor, split_sizes: List[int], dim: int = 0) -> List[Tensor]:
    return split_with_sizes(self, split_sizes, dim)


def _index_put_impl(
    self: Tensor,
    indices: List[Tensor | None],
    values: Tensor,
    accumulate: bool = False,
    unsafe: bool = False,
) -> Tensor:
    return index_put(self, indices, values, accumulate)


def _is_all_true(self: Tensor) -> Tensor:
    return torch.all(self)


def _is_any_true(self: Tensor) -> Tensor:
    return torch.any(self)


def _unique(self: Tensor, sorted: bool = True, return_inverse: bool = False):
    return _unique2(self, sorted, return_inverse)[:2]


def _logcumsumexp(self: Tensor, dim: int) -> Tensor:
    return logcumsumexp(self, dim)


def _euclidean_dist(x1: Tensor, x2: Tensor) -> Tensor:
    return torch.cdist(x1, x2)


def _trilinear(
    i1: Tensor,
    i2: Tensor,
    i3: Tensor,
    expand1: List[int],
    expand2: List[int],
    expand3: List[int],
    sumdim: List[int],
    unroll_dim: int = 1,
) -> Tensor:
    rank = i1.dim() + len(expand1)

    def letters_but(axes):
        left_out = wrap_dims(axes, rank)
        return "".join([chr(ord("a") + axis) for axis in range(rank) if axis not in left_out])

    operands = ",".join([letters_but(axes) for axes in [expand1, expand2, expand3]])
    return einsum(operands + "->" + letters_but(sumdim), [i1, i2, i3])


def _weight_norm_interface(v: Tensor, g: Tensor, dim: int = 0):
    axes = [axis for axis in range(v.dim()) if axis != dim]
    return _weight_norm(v, g, dim), reshape(norm_over(upcast_half(v), axes, 2), g.shape)


def _fused_rms_norm(
    input: Tensor, normalized_shape: List[int], weight: Tensor | None, eps: float | None
):
    x = upcast_half(input)
    squares = averaged(x * x, normalized_axes(input, normalized_shape, [weight]))
    scale = rsqrt(squares + (finfo(x.dtype).eps if eps is None else eps))
    return rms_norm(input, normalized_shape, weight, eps), scale


def _linalg_eigvals(self: Tensor | Complex) -> Complex:
    return linalg_eigvals(self)


@helper
def saved_factors(a):
    """PyTorch factors the transpose of a contiguous real matrix, and its derivatives rely on it."""
    matrix = on_parts(prim.detach, a)
    transposes = not isinstance(a, Complex) and prim.is_contiguous(a)
    return linalg_lu_factor_ex(matrix.mT if transposes else matrix)[:2]


@strides("unknown")
def _linalg_det(A: Tensor | Complex):
    return linalg_det(A), *saved_factors(A)


@strides("unknown")
def _linalg_slogdet(A: Tensor | Complex):
    return *linalg_slogdet(A), *saved_factors(A)


@strides("unknown")
def _linalg_solve_ex(
    A: Tensor | Complex, B: Tensor | Complex, *, left: bool = True, check_errors: bool = False
):
    result, info = linalg_solve_ex(A, B, left=left, check_errors=check_errors)
    return result, *linalg_lu_factor_ex(on_parts(prim.detach, A))[:2], info


@helper
def fractional_starts(extent: int, width: int, count: int, samples: Tensor) -> Tensor:
    """Where each window starts along one axis, for each plane."""
    step = prim.tensor(extent - width, samples.dtype) / max(count - 1, 1)
    places = arange(count)
    starts = ((places + samples) * step).long() - (samples * step).long()
    return where(places == count - 1, extent - width, starts)


@helper
def fractional_peaks(x: Tensor, widths: List[int], counts: List[int], samples: List[Tensor]):
    rank = len(widths)
    planes = x.shape[:-rank]
    places = filled(planes + [1] * (2 * rank), 0, torch.int64)
    for axis, extent in enumerate(x.shape[-rank:]):
        width, count = widths[axis], counts[axis]
        assert count + width - 1 <= extent, (
            f"{count} windows of {width} do not fit a size of {extent}"
        )
        starts = fractional_starts(extent, width, count, reshape(samples[axis], planes + [1]))
        starts = reshape(starts, planes + with_entry([1] * (2 * rank), axis, count))
        places = places * extent + starts + along_axis(arange(width), rank + axis, 2 * rank)
    places = flatten(places, -rank)
    windows = reshape(gather(flatten(x, -rank), -1, flatten(places, len(planes))), places.shape)
    peaks, chosen = torch.max(windows, -1, True)
    return squeeze(peaks, -1), squeeze(gather(places, -1, chosen), -1)


def fractional_max_pool2d(
    self: Tensor, kernel_size: List[int], output_size: List[int], random_samples: Tensor
):
    across, down = unbind(random_samples, -1)
    return fractional_peaks(self, kernel_size, output_size, [down, across])


def fractional_max_pool3d(
    self: Tensor, kernel_size: List[int], output_size: List[int], random_samples: Tensor
):
    return fractional_peaks(self, kernel_size, output_size, unbind(random_samples, -1))
