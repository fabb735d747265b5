# Losses, as ATen has them: `reduction` is 0 for none, 1 for the mean and 2 for the sum.

LOG_OF_NOTHING = -1e30


def mse_loss(self: Tensor, target: Tensor, reduction: int = 1) -> Tensor:
    error = self - target
    require_float(error, "mse_loss")
    return reduced_loss(error * error, reduction)


def l1_loss(self: Tensor, target: Tensor, reduction: int = 1) -> Tensor:
    return reduced_loss(abs(self - target), reduction)


@helper
def rounded_distance(error: Tensor, width: float) -> Tensor:
    """A parabola within `width` of zero. It never sees a far error, whose square may overflow."""
    is_far = abs(error) >= width
    near = masked_fill(error, is_far, 0)
    return where(is_far, abs(error) - 0.5 * width, 0.5 * near * near / (width + float(width == 0)))


def smooth_l1_loss(self: Tensor, target: Tensor, reduction: int = 1, beta: float = 1.0) -> Tensor:
    assert beta >= 0, "the beta of smooth_l1_loss cannot be negative"
    losses = rounded_distance(upcast_half(self) - upcast_half(target), beta)
    return reduced_loss(prim.cast(losses, real_dtype(prim.result_type(self, target))), reduction)


def huber_loss(self: Tensor, target: Tensor, reduction: int = 1, delta: float = 1.0) -> Tensor:
    assert delta > 0, "the delta of huber_loss must be positive"
    losses = delta * rounded_distance(upcast_half(self) - upcast_half(target), delta)
    return reduced_loss(prim.cast(losses, real_dtype(self.dtype)), reduction)


@helper
def binary_entropy_gradient(grad, result, x, target):
    return grad * (x - target) / clamp_min((1 - x) * x, 1e-12), -grad * logit(x)


@helper
@derivative(binary_entropy_gradient)
def binary_entropy(x: Tensor, target: Tensor) -> Tensor:
    return (target - 1) * prim.max(log1p(-x), -100.0) - target * prim.max(log(x), -100.0)


@helper
def require_same_shape(x: Tensor, target: Tensor):
    assert x.shape == target.shape, (
        f"the target {prim.describe(target)} must have the shape of {prim.describe(x)}"
    )


@strides("elementwise")
def binary_cross_entropy(
    self: Tensor, target: Tensor, weight: Tensor | None = None, reduction: int = 1
) -> Tensor:
    require_same_shape(self, target)
    require_same_dtype(self, target, "binary_cross_entropy")
    assert torch.all((self >= 0) & (self <= 1) & (target >= 0) & (target <= 1)), (
        "the input and target of binary_cross_entropy must lie between 0 and 1"
    )
    losses = binary_entropy(self, prim.conform(target, self.shape))
    weighted = losses if weight is None else prim.cast(losses * weight, self.dtype)
    return reduced_loss(weighted, reduction)


def binary_cross_entropy_with_logits(
    self: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    pos_weight: Tensor | None = None,
    reduction: int = 1,
) -> Tensor:
    require_same_shape(self, target)
    log_chance = log_sigmoid(self)
    if pos_weight is not None:
        log_chance = log_chance * ((pos_weight - 1) * target + 1)
    losses = (1 - target) * self - log_chance
    weighted = losses if weight is None else losses * weight
    return reduced_loss(prim.cast(weighted, target.dtype), reduction)


@helper
def class_axis(x: Tensor) -> int:
    assert x.dim() > 0, "class scores need at least one dimension"
    return min(x.dim() - 1, 1)


@helper
def class_weighted(x: Tensor, weight: Tensor | None) -> Tensor:
    if weight is None:
        return x
    axis = class_axis(x)
    return x * along_axis(prim.conform(weight, [x.size(axis)]), axis, x.dim())


@helper
def label_losses(x: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int):
    """Each label's loss and weight, and whether it counts."""
    axis = class_axis(x)
    extent = x.shape[:axis] + x.shape[axis + 1 :]
    given = reshape(target, []) if x.dim() == 1 else target
    assert given.shape == extent, (
        f"the target {prim.describe(target)} does not fit the scores {prim.describe(x)}"
    )
    labels = as_indices(prim.conform(given, extent))
    counts = labels != ignore_index
    labels = checked_indices(where(counts, labels, 0), x.size(axis))
    losses = -prim.reshape(gathered(x, axis, unsqueeze(labels, axis)), extent)
    if weight is None:
        return where(counts, losses, 0.0), prim.cast(counts, x.dtype), counts
    shares = where(counts, prim.gather(prim.conform(weight, [x.size(axis)]), [labels]), 0.0)
    return where(counts, losses * shares, 0.0), shares, counts


def nll_loss(
    self: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: int = 1,
    ignore_index: int = -100,
) -> Tensor:
    require_float(self, "nll_loss")
    losses, shares, _ = label_losses(self, target, weight, ignore_index)
    return weighted_loss(losses, shares, reduction)


def nll_loss_nd(
    self: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: int = 1,
    ignore_index: int = -100,
) -> Tensor:
    return nll_loss(self, target, weight, reduction, ignore_index)


def nll_loss2d(
    self: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: int = 1,
    ignore_index: int = -100,
) -> Tensor:
    return nll_loss(self, target, weight, reduction, ignore_index)


def nll_loss_forward(
    self: Tensor, target: Tensor, weight: Tensor | None, reduction: int, ignore_index: int
):
    losses, shares, _ = label_losses(self, target, weight, ignore_index)
    total = shares.sum()
    is_unused = reduction == 0 and self.dim() > 1
    return weighted_loss(losses, shares, reduction), zeros_like(total) if is_unused else total


def cross_entropy_loss(
    self: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: int = 1,
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
) -> Tensor:
    assert label_smoothing <= 1, "label_smoothing must lie between 0 and 1"
    axis = class_axis(self)
    log_chances = log_softmax(self, axis)
    even_share = label_smoothing / max(self.size(axis), 1)
    if prim.is_float(target.dtype):
        require_same_shape(self, target)
        assert ignore_index < 0, "ignore_index does not apply to a target of probabilities"
        chances = target * (1 - label_smoothing) + even_share
        return reduced_loss(-class_weighted(log_chances * chances, weight).sum(axis), reduction)
    losses, shares, counts = label_losses(log_chances, target, weight, ignore_index)
    if not prim.provably(label_smoothing <= 0):
        spread = -class_weighted(log_chances, weight).sum(axis) * even_share
        losses = losses * (1 - label_smoothing) + where(counts & (even_share > 0), spread, 0.0)
    return weighted_loss(losses, shares, reduction)


def kl_div(self: Tensor, target: Tensor, reduction: int = 1, *, log_target: bool = False) -> Tensor:
    if log_target:
        return reduced_loss(exp(target) * (target - self), reduction)
    return reduced_loss(xlogy(target, target) - target * self, reduction)


def poisson_nll_loss(
    input: Tensor, target: Tensor, log_input: bool, full: bool, eps: float, reduction: int
) -> Tensor:
    losses = exp(input) - target * input if log_input else input - target * log(input + eps)
    if full:
        stirling = target * log(target) - target + 0.5 * log(2 * math.pi * target)
        losses = losses + masked_fill(stirling, target <= 1, 0)
    return reduced_loss(losses, reduction)


@helper
def soft_margins_gradient(grad, result, x, target):
    odds = exp(-x * target)
    share = odds / (1 + odds) * grad
    return -target * share, -x * share


@helper
@derivative(soft_margins_gradient)
def soft_margins(x: Tensor, target: Tensor) -> Tensor:
    return log1p(exp(-x * target))


def soft_margin_loss(self: Tensor, target: Tensor, reduction: int = 1) -> Tensor:
    return reduced_loss(
        soft_margins(*promoted_reals(self, prim.cast(target, self.dtype))), reduction
    )


@strides("unknown if permuted")
def hinge_embedding_loss(self: Tensor, target: Tensor, margin: float = 1.0, reduction: int = 1):
    apart = where(target != 1, clamp_min(margin - self, 0), 0)
    return reduced_loss(apart + where(target != -1, self, 0), reduction)


def margin_ranking_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, reduction: int = 1
) -> Tensor:
    return reduced_loss(clamp_min(-target * (input1 - input2) + margin, 0), reduction)


def cosine_embedding_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, reduction: int = 1
) -> Tensor:
    lengths = ((input1 * input1).sum(-1) + 1e-12) * ((input2 * input2).sum(-1) + 1e-12)
    cosine = (input1 * input2).sum(-1) / sqrt(lengths)
    apart = where(target == -1, clamp_min(cosine - margin, 0), 0)
    return reduced_loss(where(target == 1, 1 - cosine, 0) + apart, reduction)


def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2.0,
    eps: float = 1e-6,
    swap: bool = False,
    reduction: int = 1,
) -> Tensor:
    losses = triplet_losses(
        anchor, positive, negative, lambda a, b: pairwise_distance(a, b, p, eps), margin, swap
    )
    return reduced_loss(losses, reduction)


def multi_margin_loss(
    self: Tensor,
    target: Tensor,
    p: Scalar = 1,
    margin: Scalar = 1,
    weight: Tensor | None = None,
    reduction: int = 1,
) -> Tensor:
    assert p == 1 or p == 2, "the p of multi_margin_loss is 1 or 2"
    x = with_rank(self, 2)
    labels = reshape(target, [len(x), 1])
    excess = relu(margin - gather(x, 1, labels) + x) ** p
    if weight is not None:
        excess = excess * take(weight, labels)
    losses = where(positions_along(x, 1) == labels, 0.0, excess).mean(1)
    return reduced_loss(reshape(losses, target.shape), reduction)


@helper
def listed_labels(x: Tensor, target: Tensor):
    """The labels, whether each comes before the first -1, and whether each class is among those."""
    labels = checked_indices(reshape(target, x.shape), x.size(1), -1)
    listed = cumsum(labels < 0, 1) == 0
    places = coordinates_along(where(listed, labels, -1), 1)
    is_label = prim.scatter(zeros_like(listed), listed, places, "replace")
    return labels, listed, is_label


def multilabel_margin_loss(self: Tensor, target: Tensor, reduction: int = 1) -> Tensor:
    x = with_rank(self, 2)
    labels, listed, is_label = listed_labels(x, target)
    longest = prim.bounded(whole_reduction(listed.any(0).long(), "sum"), 0, x.size(1))
    labels, listed = sliced(labels, 1, 0, longest), sliced(listed, 1, 0, longest)
    excess = relu(1 - gathered(x, 1, prim.max(labels, 0)).unsqueeze(2) + x.unsqueeze(1))
    losses = where(listed.unsqueeze(2) & ~is_label.unsqueeze(1), excess, 0.0).sum([1, 2])
    return reduced_loss(reshape(losses / x.size(1), self.shape[:-1]), reduction)


@helper
def alignment_losses(log_probs: Tensor, labels: Tensor, times: Tensor, lengths: Tensor, blank: int):
    """The forward recursion over the labels with a blank around each."""
    batch = len(labels)
    place = prim.iota([batch, 2 * labels.size(1) + 1], 1)
    last = 2 * lengths.unsqueeze(1)
    symbols = where((place % 2 == 1) & (place < last), gathered(labels, 1, place // 2), blank)
    symbols = checked_indices(symbols, log_probs.size(2))
    may_skip = symbols != constant_pad_nd(symbols, [2, 0], blank)[:, :-2]
    paths = where(place == 0, 0.0, prim.tensor(LOG_OF_NOTHING, log_probs.dtype))
    for time in range(len(log_probs)):
        before = constant_pad_nd(paths, [2, 0], LOG_OF_NOTHING)
        skipped = where(may_skip, before[:, :-2], LOG_OF_NOTHING)
        arriving = logsumexp(stack([paths, before[:, 1:-1], skipped]), 0)
        emitted = clamp_min(gathered(log_probs[time], 1, symbols), LOG_OF_NOTHING)
        paths = where(times.unsqueeze(1) > time, arriving + emitted, paths)
    return -logsumexp(where((place == last) | (place == last - 1), paths, LOG_OF_NOTHING), 1)


def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Tensor | List[int],
    target_lengths: Tensor | List[int],
    blank: int = 0,
    reduction: int = 1,
    zero_infinity: bool = False,
) -> Tensor:
    x = log_probs if log_probs.dim() == 3 else log_probs.unsqueeze(1)
    times = checked_indices(flatten(as_tensor(input_lengths)), len(x) + 1)
    lengths = checked_indices(flatten(as_tensor(target_lengths)), targets.size(-1) + 1)
    labels = as_indices(targets)
    if labels.dim() == 1:
        starts = (cumsum(lengths, 0) - lengths).unsqueeze(1)
        labels = prim.gather(labels, [starts + arange(min(len(labels), len(x)))])
    losses = alignment_losses(x, labels, times, lengths, blank)
    is_impossible = (losses > -0.5 * LOG_OF_NOTHING) | (lengths > times)
    # PyTorch's gradient is that of a log_softmax followed by this loss.
    mass = where(arange(len(x)).unsqueeze(1) < times, exp(x).sum(2), 0.0).sum(0)
    losses = losses + (mass - prim.detach(mass))
    losses = where(is_impossible, 0.0 if zero_infinity else math.inf, losses)
    if reduction == 1:
        losses = losses / prim.max(lengths, 1)
    return reduced_loss(reshape(losses, log_probs.shape[1:-1]), reduction)
