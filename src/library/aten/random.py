# Random tensors and dropout. An element is a hash of a key and of its position, so it fuses like
# any other elementwise value. The distributions are PyTorch's; the numbers drawn are not.

GENERATOR_SEED = 67280421310721  # that of a new torch.Generator
SMALL_RATE = 10


@helper
def integer_random(shape: List[int], low: int, high: int, dtype: torch.dtype) -> Tensor:
    assert low < high, f"there is no integer from {low} up to {high}"
    if not prim.is_float(dtype):
        assert (low >= int(lowest_of(dtype))) & (high - 1 <= int(highest_of(dtype))), (
            f"{prim.dtype_name(dtype)} cannot hold the integers from {low} up to {high}"
        )
    return integer_between(shape, low, high - 1, dtype)


@helper
def integer_between(shape: List[int], first: int, last: int, dtype: torch.dtype) -> Tensor:
    bits = random_bits(prim.random_key(), shape)
    # The count wraps for a range of half of all i64 or more. Bits outside it are then folded in.
    count = prim.tensor(last, torch.int64) - first + 1
    narrow = prim.rem(top_bits(bits, 63), prim.max(count, 1)) + first
    wide = where(bits < first, bits + count, where(bits > last, bits - count, bits))
    return prim.cast(where(count > 0, narrow, wide), dtype)


def manual_seed(seed: int):
    prim.set_seed(None, seed)
    return prim.generator(None)


def Generator(device: torch.device = "cpu"):
    require_cpu(device)
    generator = prim.generator()
    prim.set_seed(generator, GENERATOR_SEED)
    return generator


def initial_seed(self=None) -> int:
    seed = prim.get_seed(self)
    assert seed is not None, "the script has set no seed"
    return seed


def manual_seed(self, seed: int):
    prim.set_seed(self, seed)
    return self


def rand(
    size: List[int],
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    generator: None = None,
    requires_grad: bool = False,
) -> Tensor:
    return created(unit_random(size, float_dtype_or(dtype)), device, requires_grad)


def rand(
    *size: int,
    dtype: torch.dtype | None = None,
    device: torch.device | None = None,
    requires_grad: bool = False,
    generator: None = None,
) -> Tensor:
    return rand(list(size), dtype=dtype, device=device, requires_grad=requires_grad)


@strides("preserved")
def rand_like(
    self: Tensor,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    memory_format: torch.memory_format | None = None,
    requires_grad: bool = False,
    generator: None = None,
) -> Tensor:
    return created(unit_random(self.shape, dtype_or(dtype, self.dtype)), device, requires_grad)


def randn(
    size: List[int],
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    generator: None = None,
    requires_grad: bool = False,
) -> Tensor:
    return created(normal_random(size, float_dtype_or(dtype)), device, requires_grad)


def randn(
    *size: int,
    dtype: torch.dtype | None = None,
    device: torch.device | None = None,
    requires_grad: bool = False,
    generator: None = None,
) -> Tensor:
    return randn(list(size), dtype=dtype, device=device, requires_grad=requires_grad)


@strides("preserved")
def randn_like(
    self: Tensor,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    memory_format: torch.memory_format | None = None,
    requires_grad: bool = False,
    generator: None = None,
) -> Tensor:
    return created(normal_random(self.shape, dtype_or(dtype, self.dtype)), device, requires_grad)


def randint(
    high: int,
    size: List[int],
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    generator: None = None,
    requires_grad: bool = False,
) -> Tensor:
    return randint(0, high, size, dtype=dtype, device=device, requires_grad=requires_grad)


def randint(
    low: int,
    high: int,
    size: List[int],
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    generator: None = None,
    requires_grad: bool = False,
) -> Tensor:
    drawn = integer_random(size, low, high, dtype_or(dtype, torch.int64))
    return created(drawn, device, requires_grad)


@strides("preserved")
def randint_like(
    self: Tensor,
    low: int,
    high: int,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    memory_format: torch.memory_format | None = None,
    generator: None = None,
    requires_grad: bool = False,
) -> Tensor:
    kind = dtype_or(dtype, self.dtype)
    return randint(low, high, self.shape, dtype=kind, device=device, requires_grad=requires_grad)


@strides("preserved")
def randint_like(
    self: Tensor,
    high: int,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    memory_format: torch.memory_format | None = None,
    generator: None = None,
    requires_grad: bool = False,
) -> Tensor:
    kind = dtype_or(dtype, self.dtype)
    return randint(0, high, self.shape, dtype=kind, device=device, requires_grad=requires_grad)


def randperm(
    n: int,
    *,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    generator: None = None,
) -> Tensor:
    order = argsort(random_bits(prim.random_key(), [n]))
    return created(prim.cast(order, dtype_or(dtype, torch.int64)), device, False)


# IR text gives every argument by position, and these overloads of ATen's have the generator before
# the dtype, or could take a dtype's code for a bound. They match no call that omits an argument.


@strides("preserved")
def randint_like(self: Tensor, high: int, dtype, layout, device, pin_memory, memory_format):
    return randint_like(self, high, dtype=dtype, device=device)


def rand(size: List[int], generator: None, dtype, layout, device, pin_memory):
    return rand(size, dtype=dtype, device=device)


def randn(size: List[int], generator: None, dtype, layout, device, pin_memory):
    return randn(size, dtype=dtype, device=device)


def randint(high: int, size: List[int], generator: None, dtype, layout, device, pin_memory):
    return randint(high, size, dtype=dtype, device=device)


def randint(
    low: int, high: int, size: List[int], generator: None, dtype, layout, device, pin_memory
):
    return randint(low, high, size, dtype=dtype, device=device)


def randperm(n: int, generator: None, dtype, layout, device, pin_memory):
    return randperm(n, dtype=dtype, device=device)


@strides("preserved")
def rand_like(self: Tensor, generator: None, dtype, layout, device, pin_memory, memory_format):
    return rand_like(self, dtype=dtype, device=device)


@strides("preserved")
def randn_like(self: Tensor, generator: None, dtype, layout, device, pin_memory, memory_format):
    return randn_like(self, dtype=dtype, device=device)


@strides("preserved")
def randint_like(
    self: Tensor, high: int, generator: None, dtype, layout, device, pin_memory, memory_format
):
    return randint_like(self, high, dtype=dtype, device=device)


@strides("preserved")
def randint_like(
    self: Tensor,
    low: int,
    high: int,
    generator: None,
    dtype,
    layout,
    device,
    pin_memory,
    memory_format,
):
    return randint_like(self, low, high, dtype=dtype, device=device)


@strides("preserved")
def uniform(self: Tensor, low: float = 0.0, to: float = 1.0, *, generator: None = None) -> Tensor:
    assert low <= to, "the bounds of uniform_ are crossed"
    drawn = low + (to - low) * upcast_half(unit_random(self.shape, self.dtype))
    rounded = prim.cast(drawn, self.dtype)
    # The range is open at its end, which rounding may reach.
    return where(rounded >= prim.tensor(to, self.dtype), low, rounded)


def normal(
    mean: float,
    std: float,
    size: List[int],
    *,
    generator: None = None,
    dtype: torch.dtype | None = None,
    layout: torch.layout | None = None,
    device: torch.device | None = None,
    pin_memory: bool | None = None,
    requires_grad: bool = False,
) -> Tensor:
    return created(normal_functional(empty(size, dtype=dtype), mean, std), device, requires_grad)


def normal(mean: Tensor | float = 0.0, std: Tensor | float = 1.0, *, generator: None = None):
    centre, spread = promoted_reals(mean, std)
    assert torch.all(spread >= 0), "a standard deviation cannot be negative"
    return prim.detach(centre + spread * normal_random(centre.shape, centre.dtype))


@strides("preserved")
def normal_functional(self: Tensor, mean: float = 0.0, std: float = 1.0, *, generator: None = None):
    assert std >= 0, "a standard deviation cannot be negative"
    return mean + std * normal_random(self.shape, self.dtype)


def normal_(self: Tensor, mean: float = 0.0, std: float = 1.0, *, generator: None = None) -> Tensor:
    return prim.assign(self, normal_functional(self, mean, std))


@strides("preserved")
def log_normal(self: Tensor, mean: float = 1.0, std: float = 2.0, *, generator: None = None):
    assert std > 0, "the std of log_normal_ must be positive"
    return exp(normal_functional(self, mean, std))


@strides("preserved")
def exponential(self: Tensor, lambd: float = 1.0, *, generator: None = None) -> Tensor:
    assert lambd > 0, "the rate of exponential_ must be positive"
    positive = prim.max(unit_random(self.shape, torch.float64), 1e-17)
    return prim.cast(-log(positive) / lambd, self.dtype)


@strides("preserved")
def cauchy(self: Tensor, median: float = 0.0, sigma: float = 1.0, *, generator: None = None):
    assert sigma > 0, "the sigma of cauchy_ must be positive"
    return median + sigma * tan(math.pi * (unit_random(self.shape, self.dtype) - 0.5))


@strides("preserved")
def geometric(self: Tensor, p: float, *, generator: None = None) -> Tensor:
    assert 0 < p < 1, "the p of geometric_ must lie between 0 and 1"
    waiting = exponential(filled(self.shape, 0, torch.float64), -math.log1p(-p))
    return prim.cast(ceil(waiting), self.dtype)


@strides("preserved")
def random(self: Tensor, to: int | None = None, generator: None = None) -> Tensor:
    """IR text gives the generator by position, so here a last None is not the end of a range."""
    return random(self, 0, to, generator=None)


@strides("preserved")
def random(self: Tensor, low: int, to: int | None, *, generator: None = None) -> Tensor:
    """With no end, it goes up to the last integer before the dtype's first gap."""
    if to is not None:
        return integer_random(self.shape, low, to, self.dtype)
    last = int(2 / finfo(self.dtype).eps if prim.is_float(self.dtype) else highest_of(self.dtype))
    assert low <= last, f"{prim.dtype_name(self.dtype)} cannot hold the integers from {low} on"
    return integer_between(self.shape, low, last, self.dtype)


def bernoulli(self: Tensor, p: Tensor | float | None = None, *, generator: None = None) -> Tensor:
    chance = working_real(self if p is None else as_tensor(p))
    assert torch.all((chance >= 0) & (chance <= 1)), "a probability must lie between 0 and 1"
    return flat_in(self, prim.cast(unit_random(self.shape, chance.dtype) < chance, self.dtype))


def bernoulli_(self: Tensor, p: Tensor | float = 0.5, *, generator: None = None) -> Tensor:
    return prim.assign(self, bernoulli(self, p))


@helper
def poisson_by_inversion(rate: Tensor, key: Tensor) -> Tensor:
    """For a rate up to SMALL_RATE: how many values of the distribution function a draw reaches."""
    rest = uniform_from_key(key, rate.shape, torch.float64) * exp(rate)
    term, count = 1.0, 0.0
    for k in range(1, 48):
        rest = rest - term
        count = count + where(rest >= 0, ones_like(rate), 0.0)
        term = term * rate * (1 / k)
    return count


@helper
def poisson_trial(rate: Tensor, key: Tensor) -> Tensor:
    """One trial of Hormann's transformed rejection, for larger rates. It gives -1 if it fails."""
    u = uniform_from_key(key, rate.shape, torch.float64) - 0.5
    v = uniform_from_key(random_bits(key, []), rate.shape, torch.float64)
    root = sqrt(rate)
    b = 0.931 + 2.53 * root
    a = 0.02483 * b - 0.059
    inverse = 1 / (0.5 - abs(u))
    count = floor((2 * a * inverse + b) * u + 0.43 + rate)
    hat = (1.1239 + 1.1328 / (b - 3.4)) / (a * inverse * inverse + b)
    # Stirling's formula, arranged so that nothing large cancels. Its last term is fitted to n = 1.
    n = count + 1
    stirling = polynomial(1 / (n * n), [1 / 12, -1 / 360, 1 / 1260, -1 / 3500]) / n
    chance = exp((n - rate) - (n - 0.5) * log1p((n - rate) / rate) - stirling)
    return where((count >= 0) & (v * hat * root * math.sqrt(2 * math.pi) <= chance), count, -1.0)


def poisson(self: Tensor, generator: None = None) -> Tensor:
    require_float(self, "poisson")
    rate = prim.reshape(prim.detach(self).double(), [numel(self)])
    assert torch.all((rate >= 0) & (rate < 1e15)), "poisson needs rates from 0 to 1e15"
    key = prim.random_key()
    counts = where(rate > SMALL_RATE, poisson_trial(rate, key), poisson_by_inversion(rate, key))
    # Only the fifth or so that have failed try again.
    failed = true_positions(counts < 0, true_count(counts < 0))
    rates, later = prim.gather(rate, [failed]), prim.gather(counts, [failed])
    while torch.any(later < 0):
        key = random_bits(random_bits(key, []), [])
        later = where(later < 0, poisson_trial(rates, key), later)
    counts = prim.scatter(counts, later, [failed], "replace")
    return flat_in(self, prim.reshape(prim.cast(counts, self.dtype), self.shape))


def multinomial(
    self: Tensor, num_samples: int, replacement: bool = False, *, generator: None = None
) -> Tensor:
    require_float(self, "multinomial")
    assert 1 <= self.dim() <= 2 and num_samples > 0, "multinomial draws from a vector or a matrix"
    weights = prim.cast(prim.detach(self), torch.float64)
    assert torch.all((weights >= 0) & isfinite(weights)) & torch.all(weights.sum(-1) > 0), (
        "the weights of multinomial must be finite, not negative, and not all zero"
    )
    if not replacement:
        return topk(weights / exponential(weights), num_samples).indices
    bounds = cumsum(weights, -1)
    drawn = unit_random(self.shape[:-1] + [num_samples], torch.float64) * bounds[..., -1:]
    return searchsorted(bounds, drawn, right=True)


@helper
def drops_nothing(p: float, train: bool) -> bool:
    assert (p >= 0) & (p <= 1), f"a dropout probability must lie between 0 and 1, but is {p}"
    return not train or prim.provably(p == 0)


@helper
def kept_scaled(x: Tensor, kept: Tensor, p: float) -> Tensor:
    return x * prim.cast(where(kept, 1 / max(1 - p, 1e-30), prim.tensor(0, torch.float64)), x.dtype)


@helper
def kept_at_random(shape: List[int], p: float) -> Tensor:
    return unit_random(shape, torch.float32) >= p


@helper
def whole_channels(x: Tensor) -> List[int]:
    assert x.dim() >= 2, f"{prim.describe(x)} has no channels to drop"
    return x.shape[:2] + [1] * (x.dim() - 2)


@strides("preserved")
def dropout(input: Tensor, p: float, train: bool) -> Tensor:
    if drops_nothing(p, train):
        return input
    return kept_scaled(input, kept_at_random(input.shape, p), p)


@strides("preserved")
def native_dropout(input: Tensor, p: float, train: bool | None):
    if drops_nothing(p, train is None or train):
        return prim.copy(input), filled(input.shape, True, torch.bool)
    kept = kept_at_random(input.shape, p)
    return kept_scaled(input, kept, p), kept


@strides("preserved")
def feature_dropout(input: Tensor, p: float, train: bool) -> Tensor:
    if drops_nothing(p, train):
        return input
    return kept_scaled(input, kept_at_random(whole_channels(input), p), p)


@helper
def saturated_at_random(x: Tensor, shape: List[int], p: float) -> Tensor:
    """Dropped elements take SELU's lowest value, and the mean and variance are restored."""
    lowest = -SELU_ALPHA * SELU_SCALE
    gain = float(p < 1) / math.sqrt(max((lowest * lowest * p + 1) * (1 - p), 1e-30))
    kept = prim.cast(kept_at_random(shape, p), x.dtype)
    return x * (kept * gain) + (1 - p - kept) * (lowest * gain)


@strides("preserved")
def alpha_dropout(input: Tensor, p: float, train: bool) -> Tensor:
    return input if drops_nothing(p, train) else saturated_at_random(input, input.shape, p)


@strides("preserved")
def feature_alpha_dropout(input: Tensor, p: float, train: bool) -> Tensor:
    if drops_nothing(p, train):
        return input
    return saturated_at_random(input, whole_channels(input), p)
