# The losses of torch.nn.functional, which name their reduction and then call ATen's.


@helper
def reduction_code(reduction: str, size_average: bool | None, reduce: bool | None) -> int:
    if size_average is not None or reduce is not None:
        if reduce is not None and not reduce:
            return 0
        return 1 if size_average is None or size_average else 2
    assert reduction in ["none", "mean", "sum"], f"unknown reduction '{reduction}'"
    return label_axis(["none", "mean", "sum"], reduction)


def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    code = reduction_code(reduction, size_average, reduce)
    if weight is not None:
        return weighted_loss(square(input - target) * weight, weight, code)
    return torch.mse_loss(input, target, code)


def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    code = reduction_code(reduction, size_average, reduce)
    if weight is not None:
        return weighted_loss(abs(input - target) * weight, weight, code)
    return torch.l1_loss(input, target, code)


def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    code = reduction_code(reduction, size_average, reduce)
    return torch.smooth_l1_loss(input, target, code, beta)


@strides("elementwise")
def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    code = reduction_code(reduction, size_average, reduce)
    return torch.binary_cross_entropy(input, target, weight, code)


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    code = reduction_code(reduction, size_average, reduce)
    return torch.binary_cross_entropy_with_logits(input, target, weight, pos_weight, code)


def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    code = reduction_code(reduction, size_average, reduce)
    return torch.nll_loss(input, target, weight, code, ignore_index)


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    code = reduction_code(reduction, size_average, reduce)
    return cross_entropy_loss(input, target, weight, code, ignore_index, label_smoothing)


def linear_cross_entropy(
    input: Tensor,
    linear_weight: Tensor,
    target: Tensor,
    *,
    linear_bias: Tensor | None = None,
    weight: Tensor | None = None,
    reduction: str = "mean",
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    options: None = None,
) -> Tensor:
    classes = linear_weight.shape[:-1]
    assert len(classes) > 0 and (input.dim() == 2 or input.dim() == len(classes) == 1), (
        f"cannot find the logits of {prim.describe(input)} and {prim.describe(linear_weight)}"
    )
    assert ignore_index is None or not target.is_floating_point(), (
        "ignore_index does not apply to a target of probabilities"
    )
    bias = None if linear_bias is None else flatten(prim.conform(linear_bias, classes))
    logits = linear(input, flatten(linear_weight, 0, -2), bias).reshape(input.shape[:-1] + classes)
    code, ignored = (
        reduction_code(reduction, None, None),
        -100 if ignore_index is None else ignore_index,
    )
    return cross_entropy_loss(logits, target, weight, code, ignored, label_smoothing)


def poisson_nll_loss(
    input: Tensor,
    target: Tensor,
    log_input: bool = True,
    full: bool = False,
    size_average: bool | None = None,
    eps: float = 1e-8,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    code = reduction_code(reduction, size_average, reduce)
    return torch.poisson_nll_loss(input, target, log_input, full, eps, code)


def soft_margin_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    code = reduction_code(reduction, size_average, reduce)
    return torch.soft_margin_loss(input, target, code)


@strides("unknown if permuted")
def hinge_embedding_loss(
    input: Tensor,
    target: Tensor,
    margin: float = 1.0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    code = reduction_code(reduction, size_average, reduce)
    return torch.hinge_embedding_loss(input, target, margin, code)


def margin_ranking_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0.0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    code = reduction_code(reduction, size_average, reduce)
    return torch.margin_ranking_loss(input1, input2, target, margin, code)


def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0.0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    code = reduction_code(reduction, size_average, reduce)
    return torch.cosine_embedding_loss(input1, input2, target, margin, code)


def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2.0,
    eps: float = 1e-6,
    swap: bool = False,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    code = reduction_code(reduction, size_average, reduce)
    return torch.triplet_margin_loss(anchor, positive, negative, margin, p, eps, swap, code)


def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    code = reduction_code(reduction, size_average, reduce)
    return torch.multi_margin_loss(input, target, p, margin, weight, code)


def multilabel_margin_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    code = reduction_code(reduction, size_average, reduce)
    return torch.multilabel_margin_loss(input, target, code)


def multilabel_soft_margin_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    code = reduction_code(reduction, size_average, reduce)
    losses = -(target * log_sigmoid(input) + (1 - target) * log_sigmoid(-input))
    return reduced_loss((losses if weight is None else losses * weight).mean(-1), code)


def huber_loss(
    input: Tensor,
    target: Tensor,
    reduction: str = "mean",
    delta: float = 1.0,
    weight: Tensor | None = None,
) -> Tensor:
    losses = torch.huber_loss(input, target, 0, delta)
    code = reduction_code(reduction, None, None)
    return reduced_loss(losses if weight is None else losses * weight, code)


def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    if reduction == "batchmean":
        return torch.kl_div(input, target, 2, log_target=log_target) / len(with_rank(input, 1))
    code = reduction_code(reduction, size_average, reduce)
    return torch.kl_div(input, target, code, log_target=log_target)


@strides("unknown if permuted")
def gaussian_nll_loss(
    input: Tensor,
    target: Tensor,
    var: Tensor | float,
    full: bool = False,
    eps: float = 1e-6,
    reduction: str = "mean",
) -> Tensor:
    spread = var if isinstance(var, Tensor) else prim.tensor(var, input.dtype)
    assert not torch.any(spread < 0), "a variance cannot be negative"
    if spread.dim() == input.dim() - 1:
        spread = spread.unsqueeze(-1)
    spread = raised_unseen(spread, eps)
    losses = 0.5 * (log(spread) + square(input - target) / spread)
    if full:
        losses = losses + 0.5 * math.log(2 * math.pi)
    return reduced_loss(losses, reduction_code(reduction, None, None))


def triplet_margin_with_distance_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    *,
    distance_function=None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
) -> Tensor:
    distance = pairwise_distance if distance_function is None else distance_function
    losses = triplet_losses(anchor, positive, negative, distance, margin, swap)
    return reduced_loss(losses, reduction_code(reduction, None, None))


def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Tensor | List[int],
    target_lengths: Tensor | List[int],
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    code = reduction_code(reduction, None, None)
    return torch.ctc_loss(
        log_probs, targets, input_lengths, target_lengths, blank, code, zero_infinity
    )
