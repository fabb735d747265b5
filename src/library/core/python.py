# The parts of Python's own behaviour that the evaluator or several namespaces need.


def are_equal_sets(a, b) -> bool:
    return (len(a) == len(b)) & all([item in b for item in a])


def refilled(container, source):
    """What `*=` and `|=` leave in a list or a dict."""
    container.clear()
    if isinstance(container, dict):
        container.update(source)
    else:
        container.extend(source)
    return container


@follows_python
def drained(iterator) -> list:
    return [item for item in iterator]


@follows_python
def through_tensor(operator, *numbers) -> float:
    return prim.item(operator(*[prim.tensor(float(x), torch.float64) for x in numbers]))


@follows_python
def in_range(result: float, *operands) -> float:
    """Python raises where finite operands give an infinity."""
    is_allowed = abs(result) != math.inf
    for operand in operands:
        is_allowed = is_allowed | (abs(float(operand)) == math.inf)
    assert is_allowed, "the result is out of the range of a float"
    return result


def sum_error(a: float, b: float) -> float:
    """What rounding takes from `a + b`."""
    share = (a + b) - a
    return (a - ((a + b) - share)) + (b - share)
