# The methods and operators of lists, tuples and dicts that the evaluator does not answer.


def __contains__(self, item) -> bool:
    found = False
    for candidate in self:
        found = found | prim.same_or_equal(candidate, item)
        if prim.is_iterator(self) and found:
            break
    return found


def count(self: list | tuple, item) -> int:
    return sum([int(prim.same_or_equal(candidate, item)) for candidate in self])


def index(self: list | tuple, item, start: int = 0, stop: int | None = None) -> int:
    for position in range(len(self))[start:stop]:
        if prim.same_or_equal(self[position], item):
            return position
    raise ValueError(f"{item} is not in the list")


def extend(self: list, other):
    for item in other if prim.is_iterator(other) else list(other):
        self.append(item)


def remove(self: list, item):
    self.pop(self.index(item))


@helper
def replace_items(target: list, items: list):
    target.clear()
    target.extend(items)


def reverse(self: list):
    replace_items(self, self[::-1])


def sort(self: list, reverse: bool = False, *, key=None):
    items = list(self)
    self.clear()  # as the key sees it in Python
    ordered = sorted(items, key=key, reverse=reverse)
    assert len(self) == 0, "the list was changed while it was sorted"
    self.extend(ordered)


def sorted(input: list) -> list:
    return sorted(input)


def copy(self: list) -> list:
    return list(self)


def list(items: list | str) -> list:
    return list(items)


def add_(self: list, other: list) -> list:
    self.extend(other)
    return self


def mul_(self: list, count: int) -> list:
    replace_items(self, self * count)
    return self


def slice(self: list | str, start: int | None = None, end: int | None = None, step: int = 1):
    return self[start:end:step]


def Delete(self: list | dict, key):
    self.pop(key)


def Size(sizes: List[int]) -> List[int]:
    return list(sizes)


def sum(self: List[Scalar]) -> Scalar:
    return sum(self)


def any(self: list) -> bool:
    return any(self)


def all(self: list) -> bool:
    return all(self)


@helper
def precedes(a, b, or_equals: bool) -> bool:
    """Python's order of sequences: that of the first items that differ, or else of the lengths."""
    for left, right in zip(a, b):
        if not prim.same_or_equal(left, right):
            return bool(left < right)
    return len(a) < len(b) + int(or_equals)


def lt(self: list | str, other: list | str) -> bool:
    return precedes(self, other, False)


def le(self: list | str, other: list | str) -> bool:
    return precedes(self, other, True)


def gt(self: list | str, other: list | str) -> bool:
    return precedes(other, self, False)


def ge(self: list | str, other: list | str) -> bool:
    return precedes(other, self, True)


def dict(entries=()) -> dict:
    return dict(entries)


def get(self: dict, key, default=None):
    return self[key] if key in self else default


def setdefault(self: dict, key, default=None):
    if key not in self:
        self[key] = default
    return self[key]


def popitem(self: dict):
    assert len(self) > 0, "the dict is empty"
    key = prim.reversed(self)[0]
    return key, self.pop(key)


def update(self: dict, other):
    for key, value in dict(other).items():
        self[key] = value


def copy(self: dict) -> dict:
    return dict(self)


def __or__(self: dict, other: dict) -> dict:
    merged = dict(self)
    merged.update(other)
    return merged
