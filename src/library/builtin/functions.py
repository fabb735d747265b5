# Python's built-in functions, where the evaluator does not answer them. For the library, what
# Python makes lazily is a list; scripts get those of lazy/.


@helper
def best_of(arguments, key, default, is_largest: bool):
    """The first of the smallest or largest. `default` is a tuple with one item or none."""
    items = [item for item in arguments[0]] if len(arguments) == 1 else arguments
    if len(items) == 0:
        assert len(default) > 0, "an empty sequence has no smallest or largest item"
        return default[0]
    best = items[0]
    best_key = best if key is None else key(best)
    for item in items[1:]:
        if key is None and isinstance(item, Scalar) and isinstance(best, Scalar):
            best = max(best, item) if is_largest else min(best, item)
            best_key = best
        else:
            item_key = item if key is None else key(item)
            is_better = item_key > best_key if is_largest else item_key < best_key
            if is_better:
                best, best_key = item, item_key
    return best


def min(*items, key=None):
    return best_of(items, key, (), False)


def min(*items, default, key=None):
    return best_of(items, key, (default,), False)


def max(*items, key=None):
    return best_of(items, key, (), True)


def max(*items, default, key=None):
    return best_of(items, key, (default,), True)


def sum(iterable, start=0):
    """As in Python 3.12, what rounding takes from a sum of floats is added back."""
    total = start
    lost = 0.0
    is_real = isinstance(start, float)
    for item in iterable:
        if isinstance(item, float) and isinstance(total, Scalar):
            lost += sum_error(float(total), item) if is_real else 0.0
            is_real = True
        elif not isinstance(item, Scalar):
            total, lost = corrected(total, lost), 0.0
        total = total + item
    return corrected(total, lost)


@helper
def corrected(total, lost: float):
    return total + lost if 0 < abs(lost) < math.inf else total


def any(iterable) -> bool:
    found = False
    for item in iterable:
        found = found | bool(item)
        if prim.is_iterator(iterable) and found:
            break
    return found


def all(iterable) -> bool:
    holds = True
    for item in iterable:
        holds = holds & bool(item)
        if prim.is_iterator(iterable) and not holds:
            break
    return holds


@helper
def sorted_positions(keys, start: int, end: int, reverse: bool) -> List[int]:
    """A stable merge sort."""
    if end - start < 2:
        return list(range(start, end))
    left = sorted_positions(keys, start, (start + end) // 2, reverse)
    right = sorted_positions(keys, (start + end) // 2, end, reverse)
    merged = []
    taken = 0
    for position in right:
        while taken < len(left) and not (
            keys[left[taken]] < keys[position] if reverse else keys[position] < keys[left[taken]]
        ):
            merged.append(left[taken])
            taken += 1
        merged.append(position)
    return merged + left[taken:]


def sorted(iterable, *, key=None, reverse: bool = False):
    items = list(iterable)
    rows = prim.stacked(items)
    if key is None and rows is not None and isinstance(items, List[Scalar]):
        assert len(rows) < 2 or (rows == rows).all(), "a NaN has no place in a sorted list"
        return torch.sort(rows, stable=True, descending=reverse)[0].tolist()
    keys = items if key is None else [key(item) for item in items]
    ordered = prim.sorted_by(items, keys, reverse)
    if ordered is not None:
        return ordered
    for item_key in keys:
        if isinstance(item_key, (float, Tensor)):
            assert len(keys) < 2 or item_key == item_key, "a NaN has no place in a sorted list"
    return [items[position] for position in sorted_positions(keys, 0, len(items), reverse)]


def reversed(sequence):
    return [item for item in reversed(sequence)]


def zip(*iterables, strict: bool = False):
    columns = [list(iterable) for iterable in iterables]
    lengths = [len(column) for column in columns]
    count = min(lengths, default=0)
    assert not strict or count == max(lengths, default=0), "the arguments of zip differ in length"
    return [tuple([column[row] for column in columns]) for row in range(count)]


def enumerate(iterable, start: int = 0):
    return [pair for pair in enumerate(iterable, start)]


def map(function, *iterables):
    return [function(*arguments) for arguments in zip(*iterables)]


def filter(function, iterable):
    return [item for item in iterable if (item if function is None else function(item))]


def dict(entries):
    pairs = entries.items() if isinstance(entries, dict) else entries
    return {key: value for key, value in pairs}


def divmod(a, b):
    return a // b, a % b


def round(number: int, ndigits: int | None = None) -> int:
    if ndigits is None or ndigits >= 0:
        return int(number)
    unit = 10**-ndigits
    whole, rest = divmod(number, unit)
    return (whole + int(2 * rest + whole % 2 > unit)) * unit


def round(number: float, ndigits: int | None = None):
    if ndigits is None:
        return int(prim.round(number))
    if ndigits > 22:
        # No float is exactly such a power of ten.
        is_short = ndigits > 323 or not abs(number) < 1
        return number if is_short else float(format(prim.known(number), f".{ndigits}f"))
    if ndigits < -308:
        return 0.0 * number if math.isfinite(number) else number
    if ndigits < 0:
        return prim.round(number / 10.0**-ndigits) * 10.0**-ndigits
    # The product may round to a tie that the number itself is not, as for 2.675 and 100.
    scale = 10.0**ndigits
    scaled = number * scale
    error = product_error(number, scale)
    is_false_tie = (abs(scaled - prim.floor(scaled)) == 0.5) & (error != 0)
    whole = prim.floor(scaled) + float(error > 0) if is_false_tie else prim.round(scaled)
    return whole / scale if abs(scaled) < 2.0**52 else number


@helper
def product_error(a: float, b: float) -> float:
    """What rounding takes from `a * b`, found from halves whose products are exact."""
    splitter = 2.0**27 + 1
    a_high = a * splitter - (a * splitter - a)
    b_high = b * splitter - (b * splitter - b)
    a_low = a - a_high
    b_low = b - b_high
    return a_high * b_high - a * b + a_high * b_low + a_low * b_high + a_low * b_low


def repr(value) -> str:
    return str([value])[1:-1]


def format(value, format_spec: str = "") -> str:
    return ("{:" + format_spec + "}").format(value)


def complex(real=0.0, imag=None):
    first = real.item() if is_tensor(real) else real
    if imag is None:
        return as_complex(first)
    second = imag.item() if is_tensor(imag) else imag
    if isinstance(first, Complex) or isinstance(second, Complex):
        return first + second * complex_of(0.0, 1.0)
    return complex_of(float(first), float(second))
