# Variances, norms and distances. Variance is centred, and a norm has gradient zero at zero.


@helper
def spread_and_mean(self: Tensor, dim, correction: Scalar | None, keepdim: bool, root: bool):
    require_float(self, "a variance")
    axes = reduced_axes(self, dim)
    x = upcast_half(self)
    if isinstance(dim, (list, tuple)) and len(dim) == 0 and self.dim() > 0:
        x = with_refused_gradient(x, True, "PyTorch's gradient is wrong for dim=(); use dim=None")
    centre = averaged(x, axes)
    # As in PyTorch, the squares are f64, so that they neither overflow nor vanish.
    deviation = (x - centre).double()
    freedom = max(count_over(x, axes) - (1 if correction is None else correction), 0)
    spread = reduced(deviation * deviation, axes, "sum") / freedom
    if root:
        spread = root_flat_at_zero(spread)
    return (
        prim.cast(finished(spread, axes, keepdim), self.dtype),
        prim.cast(finished(centre, axes, keepdim), self.dtype),
    )


# IR text gives `correction` in the place of `unbiased`, which is a correction of 0 or 1.
def var(self: Tensor, unbiased: bool):
    return spread_and_mean(self, None, int(unbiased), False, False)[0]


def var(self: Tensor, dim: int | List[int] | None, unbiased: bool | int, keepdim: bool = False):
    return spread_and_mean(self, dim, int(unbiased), keepdim, False)[0]


def var(
    self: Tensor,
    dim: int | List[int] | None = None,
    *,
    correction: Scalar | None = None,
    keepdim: bool = False,
):
    return spread_and_mean(self, dim, correction, keepdim, False)[0]


@saves_operands_and_result
def std(self: Tensor, unbiased: bool):
    return spread_and_mean(self, None, int(unbiased), False, True)[0]


@saves_operands_and_result
def std(self: Tensor, dim: int | List[int] | None, unbiased: bool | int, keepdim: bool = False):
    return spread_and_mean(self, dim, int(unbiased), keepdim, True)[0]


@saves_operands_and_result
def std(
    self: Tensor,
    dim: int | List[int] | None = None,
    *,
    correction: Scalar | None = None,
    keepdim: bool = False,
):
    return spread_and_mean(self, dim, correction, keepdim, True)[0]


def var_mean(self: Tensor, unbiased: bool):
    return spread_and_mean(self, None, int(unbiased), False, False)


def var_mean(
    self: Tensor, dim: int | List[int] | None, unbiased: bool | int, keepdim: bool = False
):
    return spread_and_mean(self, dim, int(unbiased), keepdim, False)


def var_mean(
    self: Tensor,
    dim: int | List[int] | None = None,
    *,
    correction: Scalar | None = None,
    keepdim: bool = False,
):
    return spread_and_mean(self, dim, correction, keepdim, False)


def std_mean(self: Tensor, unbiased: bool):
    return spread_and_mean(self, None, int(unbiased), False, True)


def std_mean(
    self: Tensor, dim: int | List[int] | None, unbiased: bool | int, keepdim: bool = False
):
    return spread_and_mean(self, dim, int(unbiased), keepdim, True)


def std_mean(
    self: Tensor,
    dim: int | List[int] | None = None,
    *,
    correction: Scalar | None = None,
    keepdim: bool = False,
):
    return spread_and_mean(self, dim, correction, keepdim, True)


@helper
def power_norm_gradient(grad, result, x, axes, order):
    length = where(result == 0, 1.0, result)
    if prim.provably(order == 2):
        return (x * where(result == 0, 0.0, grad / length),)
    share = where(x == 0, 1.0, abs(x)) / length
    return (where(result == 0, 0.0, grad) * sign(x) * share ** (order - 1),)


@helper
@derivative(power_norm_gradient)
def power_norm(x: Tensor, axes: List[int], order: Scalar) -> Tensor:
    if prim.provably(order == 2):
        return sqrt(reduced(x * x, axes, "sum"))
    return reduced(abs(x) ** order, axes, "sum") ** (1 / order)


@helper
def extreme_norm_gradient(grad, result, x, axes, combine):
    wins = (abs(x) == result) | isnan(x)
    return (where(wins, sign(x) * grad / wins.sum(axes, True), 0.0),)


@helper
@derivative(extreme_norm_gradient)
def extreme_norm(x: Tensor, axes: List[int], combine: str) -> Tensor:
    return extreme_over(abs(x), axes, combine)


@helper
def norm_over(x: Tensor, axes: List[int], order: Scalar) -> Tensor:
    if order == 0:
        return flat_in(x, reduced(prim.cast(x != 0, x.dtype), axes, "sum"))
    if order == 1:
        return reduced(abs(x), axes, "sum")
    if abs(order) == math.inf:
        return extreme_norm(x, axes, "max" if order > 0 else "min")
    return power_norm(x, axes, order)


@saves_operands_and_result
def linalg_vector_norm(
    self: Tensor,
    ord: Scalar = 2,
    dim: int | List[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
) -> Tensor:
    x = converted(self, dtype, False)
    require_float(x, "a norm")
    axes = reduced_axes(x, dim)
    return prim.cast(finished(norm_over(upcast_half(x), axes, ord), axes, keepdim), x.dtype)


@saves_operands_and_result
def linalg_matrix_norm(
    self: Tensor,
    ord: Scalar | str = "fro",
    dim: List[int] = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
) -> Tensor:
    assert len(dim) == 2, "a matrix norm needs two dimensions"
    rows, columns = wrap_dims(dim, self.dim())
    if ord == "fro":
        return linalg_vector_norm(self, 2, dim, keepdim, dtype=dtype)
    x = movedim(converted(self, dtype, False), [rows, columns], [-2, -1])
    require_float(x, "a norm")
    if ord == "nuc":
        result = linalg_svdvals(x).sum(-1)
    else:
        assert not isinstance(ord, str) and abs(ord) in [1, 2, math.inf], (
            f"{ord} is not the order of a matrix norm"
        )
        sizes = linalg_svdvals(x) if abs(ord) == 2 else abs(x).sum(-2 if abs(ord) == 1 else -1)
        result = reduce_last(sizes, 1, "max").clamp_min(0) if ord > 0 else amin(sizes, -1)
    kept = with_entry(with_entry(self.shape, rows, 1), columns, 1)
    return prim.reshape(result, kept) if keepdim else result


@saves_operands_and_result
def linalg_norm(
    self: Tensor,
    ord: Scalar | str | None = None,
    dim: int | List[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
) -> Tensor:
    if ord is None:
        return linalg_vector_norm(self, 2, dim, keepdim, dtype=dtype)
    axes = wrap_dims(list(range(self.dim())) if dim is None else dim, self.dim())
    if len(axes) == 1 and not isinstance(ord, str):
        return linalg_vector_norm(self, ord, axes, keepdim, dtype=dtype)
    return linalg_matrix_norm(self, ord, axes, keepdim, dtype=dtype)


@saves_operands_and_result
def norm(
    self: Tensor,
    p: Scalar | str | None = 2,
    dim: int | List[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
) -> Tensor:
    if p == "nuc":
        return linalg_norm(self, p, dim, keepdim, dtype=dtype)
    return linalg_vector_norm(self, 2 if p is None or p == "fro" else p, dim, keepdim, dtype=dtype)


def frobenius_norm(self: Tensor, dim: int | List[int], keepdim: bool = False) -> Tensor:
    return linalg_vector_norm(self, 2, dim, keepdim)


def renorm(self: Tensor, p: Scalar, dim: int, maxnorm: Scalar) -> Tensor:
    kept = wrap_dim(dim, self.dim())
    assert p > 0 and maxnorm >= 0, "renorm needs a positive p, and a maxnorm that is not negative"
    x = upcast_half(self)
    length = norm_over(x, [axis for axis in range(self.dim()) if axis != kept], p)
    return prim.cast(x * where(length > maxnorm, maxnorm / (length + 1e-7), 1.0), self.dtype)


@saves_operands_and_result
def dist(self: Tensor, other: Tensor, p: Scalar = 2) -> Tensor:
    return linalg_vector_norm(self - other, p)


def pairwise_distance(
    x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False
) -> Tensor:
    return linalg_vector_norm(x1 - x2 + eps, p, -1, keepdim)


@saves_operands_and_result
def cdist(x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: int | str | None = None) -> Tensor:
    assert x1.dim() >= 2 and x2.dim() >= 2 and x1.size(-1) == x2.size(-1), (
        f"cannot measure distances between {prim.describe(x1)} and {prim.describe(x2)}"
    )
    assert p >= 0, "the order of a distance cannot be negative"
    return linalg_vector_norm(x1.unsqueeze(-2) - x2.unsqueeze(-3), p, -1)


def _cdist_forward(x1: Tensor, x2: Tensor, p: float, compute_mode: int | None) -> Tensor:
    return cdist(x1, x2, p)


@saves_operands_and_result
def pdist(self: Tensor, p: float = 2.0) -> Tensor:
    require_rank(self, 2, "pdist")
    first, second = unbind(triu_indices(len(self), len(self), 1))
    return linalg_vector_norm(taken_along(self, 0, first) - taken_along(self, 0, second), p, 1)


def _pdist_forward(self: Tensor, p: float = 2.0) -> Tensor:
    return pdist(self, p)


def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    a, b = promoted_reals(x1, x2)
    unit_a = a / raised_unseen(linalg_vector_norm(a, 2, dim, True), eps)
    unit_b = b / raised_unseen(linalg_vector_norm(b, 2, dim, True), eps)
    return (unit_a * unit_b).sum(dim)


def cov(
    self: Tensor,
    *,
    correction: int = 1,
    fweights: Tensor | None = None,
    aweights: Tensor | None = None,
) -> Tensor:
    assert self.dim() <= 2, f"cov needs at most two dimensions, not {prim.describe(self)}"
    x = working_real(with_rank(self, 2))
    weights = filled([x.size(1)], 1, torch.int64)
    assert fweights is None or not prim.is_float(fweights.dtype), "fweights must be integers"
    for given in [fweights, aweights]:
        if given is not None:
            assert torch.all(given >= 0), "the weights of cov cannot be negative"
            weights = weights * prim.conform(with_rank(given, 1), weights.shape)
    total = weights.sum()
    assert (fweights is None and aweights is None) or total != 0, "the weights of cov sum to zero"
    lost = correction if aweights is None else correction * (weights * aweights).sum() / total
    deviation = x - (x * weights).sum(1, True) / total
    products = deviation @ (deviation * weights).t()
    dtype = real_dtype(prim.result_type(with_rank(self, 2), weights))
    return prim.cast(squeeze(products / clamp_min(total - lost, 0)), dtype)


def corrcoef(self: Tensor) -> Tensor:
    covariance = cov(self)
    if covariance.dim() == 0:
        return covariance / covariance
    deviation = sqrt(diagonal(covariance))
    return clamp(covariance / deviation.unsqueeze(1) / deviation, -1, 1)


def nuclear_norm(self: Tensor, keepdim: bool) -> Tensor:
    return linalg_matrix_norm(self, "nuc", (-2, -1), keepdim)


def nuclear_norm(self: Tensor, dim: List[int] = (-2, -1), keepdim: bool = False) -> Tensor:
    return linalg_matrix_norm(self, "nuc", dim, keepdim)
