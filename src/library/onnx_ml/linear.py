# Linear models and support vector machines. They compute in f32, whatever their input is.


@helper
def linear_scores(X: Tensor, coefficients: Tensor, intercepts: Optional[Tensor], count: int):
    scores = inner_products(prim.cast(as_rows(X), torch.float32), coefficients, count)
    given = count_of(intercepts)
    assert given == 0 or given == count, f"there are {given} intercepts for {count} targets"
    return scores + intercepts if given else scores


def LinearRegressor(
    X: Tensor,
    *,
    coefficients: Tensor,
    intercepts: Optional[Tensor] = None,
    post_transform: str = "NONE",
    targets: int = 1,
):
    return transformed(linear_scores(X, coefficients, intercepts, targets), post_transform)


def LinearClassifier(
    X: Tensor,
    *,
    classlabels_ints: Tensor,
    coefficients: Tensor,
    intercepts: Optional[Tensor] = None,
    multi_class: int = 0,
    post_transform: str = "NONE",
):
    labels = classlabels_ints
    count = count_of(intercepts) if count_of(intercepts) else labels.numel()
    scores = linear_scores(X, coefficients, intercepts, count)
    if count == 1 and labels.numel() == 2:
        return labels_at(labels, scores[:, 0] > 0), both_classes(scores, post_transform, True)
    if count == 1:
        return prim.cast(scores[:, 0] > 0, torch.int64), transformed(scores, post_transform)
    assert labels.numel() == count, f"there are {labels.numel()} labels for {count} classes"
    return labels_at(labels, best_class(scores)), transformed(scores, post_transform)


@helper
def kernel_values(x: Tensor, vectors: Tensor, count: int, kind: str, parameters: Optional[Tensor]):
    assert kind in ["LINEAR", "POLY", "RBF", "SIGMOID"], f"'{kind}' is not a kernel_type"
    assert count_of(parameters) in [0, 3], "kernel_params must be gamma, coef0 and the degree"
    gamma, offset, degree = (
        prim.known(prim.items(parameters)) if count_of(parameters) else [0.0] * 3
    )
    if kind == "RBF":
        # Expanding the square into a matmul would cancel for features that are far from zero.
        differences = x.unsqueeze(2) - as_vectors(vectors, count, x).t().contiguous()
        return exp(-gamma * (differences * differences).sum(1))
    products = inner_products(x, vectors, count)
    if kind == "LINEAR":
        return products
    scaled = gamma * products + offset
    return tanh(scaled) if kind == "SIGMOID" else scaled**degree


def SVMRegressor(
    X: Tensor,
    *,
    coefficients: Tensor,
    rho: Tensor,
    kernel_params: Optional[Tensor] = None,
    kernel_type: str = "LINEAR",
    n_supports: int = 0,
    one_class: int = 0,
    post_transform: str = "NONE",
    support_vectors: Optional[Tensor] = None,
):
    x = prim.cast(as_rows(X), torch.float32)
    if n_supports > 0:
        assert support_vectors is not None, "it has no support_vectors"
        x = kernel_values(x, support_vectors, n_supports, kernel_type, kernel_params)
    scores = inner_products(x, coefficients, 1) + rho[0]
    return prim.cast(where(scores > 0, 1, -1), torch.float32) if one_class else scores


@helper
def pair_decisions(kernels: Tensor, coefficients: Tensor, counts: List[int]) -> Tensor:
    """For each pair of classes i < j, the vectors of i vote with row j - 1 of the coefficients,
    and those of j with row i. The two sums mostly cancel, so they are made in f64."""
    others = len(counts) - 1
    weights = as_vectors(coefficients, others, kernels).double()
    parts = zip(kernels.double().split(counts, 1), weights.split(counts, 1))
    sums = cat([values @ part.t() for values, part in parts], 1)
    pairs = [(i, j) for i in range(others) for j in range(i + 1, others + 1)]
    firsts = prim.tensor([i * others + j - 1 for i, j in pairs], torch.int64)
    seconds = prim.tensor([j * others + i for i, j in pairs], torch.int64)
    return sums.index_select(1, firsts) + sums.index_select(1, seconds)


@helper
def pair_matrix(upper: Tensor, lower: Tensor, count: int) -> Tensor:
    """[rows, count, count], with pair (i, j) of `upper` at [i, j], that of `lower` at [j, i], and
    zeros on the diagonal."""
    i = prim.iota([1, count, count], 1)
    j = prim.iota([1, count, count], 2)
    low, high = prim.min(i, j), prim.max(i, j)
    pair = ((low * (2 * count - low - 1)) >> 1) + high - low - 1
    indices = [prim.iota([upper.size(0), 1, 1], 0), pair]
    values = where(i < j, prim.gather(upper, indices), prim.gather(lower, indices))
    return where(i == j, zeros_like(values), values)


@helper
def coupled_probabilities(wins: Tensor) -> Tensor:
    """The second method of Wu, Lin and Weng (2004), which finds the probabilities of classes from
    those of each beating each other. Each row stops where libsvm's iteration does."""
    count = wins.size(1)
    losses = wins.transpose(1, 2)
    diagonal = (losses * losses).sum(2)
    matrix = diag_embed(diagonal) - wins * losses
    classes = positions_along(diagonal, 1)
    p = full_like(diagonal, 1 / count)
    step = 0
    is_running = True
    while is_running:
        products = (matrix * p.unsqueeze(1)).sum(2)
        form = (p * products).sum(1, True)
        is_open = abs(products - form).amax(1, True) >= 0.005 / count
        q = p
        for i in range(count):
            own, product = diagonal[:, i].unsqueeze(1), products[:, i].unsqueeze(1)
            change = (form - product) / own
            form = (form + change * (change * own + 2 * product)) / (1 + change) / (1 + change)
            products = (products + change * matrix[:, i]) / (1 + change)
            q = where(classes == i, q + change, q) / (1 + change)
        p = where(is_open, q, p)
        step += 1
        is_running = step < 100 and bool(is_open.any())
    return p


def SVMClassifier(
    X: Tensor,
    *,
    classlabels_ints: Tensor,
    coefficients: Tensor,
    rho: Tensor,
    kernel_params: Optional[Tensor] = None,
    kernel_type: str = "LINEAR",
    post_transform: str = "NONE",
    prob_a: Optional[Tensor] = None,
    prob_b: Optional[Tensor] = None,
    support_vectors: Optional[Tensor] = None,
    vectors_per_class: Optional[Tensor] = None,
):
    x, labels = prim.cast(as_rows(X), torch.float32), classlabels_ints
    count = labels.numel()
    if not count_of(support_vectors):
        scores = inner_products(x, coefficients, count) + rho[0]
        classes = best_class(scores)
        if count == 2 and not count_of(prob_a):
            best = scores.amax(1)
            classes = where(where((coefficients >= 0).all(), best >= 0.5, best > 0), 1, classes)
        return labels_at(labels, classes), transformed(scores, post_transform)
    pair_count = count * (count - 1) // 2
    assert count_of(vectors_per_class) == count and rho.numel() == pair_count, (
        f"{count} classes need as many vectors_per_class, and {pair_count} of rho"
    )
    counts = prim.known(prim.items(vectors_per_class))
    kernels = kernel_values(x, support_vectors, sum(counts), kernel_type, kernel_params)
    decisions = (pair_decisions(kernels, coefficients, counts) + rho).float()
    votes = pair_matrix(decisions > 0, ~(decisions > 0), count).sum(2)
    winners = labels_at(labels, votes.argmax(1))
    if count_of(prob_a):
        assert prob_a.numel() == pair_count and count_of(prob_b) == pair_count, (
            f"{count} classes need {pair_count} of prob_a and of prob_b"
        )
        wins = sigmoid(-(decisions * prob_a + prob_b)).clamp(1e-7, 1 - 1e-7)
        scores = coupled_probabilities(pair_matrix(wins, 1 - wins, count))
        return winners, transformed(scores, post_transform)
    if count == 2:
        return winners, both_classes(decisions, post_transform, post_transform != "NONE")
    return winners, transformed(decisions, post_transform)
