# Python's iterators. Each is a pair of closures: `remaining()` is at least 1 until it is exhausted,
# and `take()` gives the next item. Where `remaining` is exact, a loop over it can be native.


@helper
def iterator_of(iterable):
    sequence = prim.iterate(iterable)
    if prim.is_iterator(sequence):
        return sequence
    position = 0
    is_exhausted = False

    def remaining():
        nonlocal is_exhausted
        count = 0 if is_exhausted else len(sequence) - position
        if prim.is_constant(count) and count <= 0:
            is_exhausted = True
        return count

    def take():
        nonlocal position
        position += 1
        return sequence[position - 1]

    return prim.iterator(remaining, take)


@helper
def looking_ahead(advance):
    """`advance` gives the next item in a tuple, or an empty tuple at the end."""
    ahead = None

    def remaining():
        nonlocal ahead
        if ahead is None:
            ahead = advance()
        return len(ahead)

    def take():
        nonlocal ahead
        remaining()
        (item,) = ahead
        ahead = None
        return item

    return prim.iterator(remaining, take)


@helper
def zipped(iterables, strict: bool):
    is_counted = len(iterables) == 1 or not any([prim.is_iterator(part) for part in iterables])
    parts = [iterator_of(iterable) for iterable in iterables]
    if is_counted and not strict:
        return prim.iterator(
            lambda: min([part.remaining() for part in parts], default=0),
            lambda: tuple([part.take() for part in parts]),
        )

    # An iterator may stand twice, and one before the first that ends loses an item.
    def advance():
        items = []
        for part in parts:
            if part.remaining() <= 0:
                assert not strict or (
                    len(items) == 0 and all([p.remaining() <= 0 for p in parts])
                ), "the arguments of zip differ in length"
                return ()
            items.append(part.take())
        return (tuple(items),) if len(parts) > 0 else ()

    return looking_ahead(advance)


def iter(iterable):
    return iterator_of(iterable)


def next(iterator, *default):
    assert prim.is_iterator(iterator), f"{prim.describe(iterator)} is not an iterator"
    if iterator.remaining() > 0:
        return iterator.take()
    assert len(default) == 1, "StopIteration: the iterator has no more items"
    return default[0]


def zip(*iterables, strict: bool = False):
    return zipped(iterables, strict)


def map(function, *iterables):
    arguments = zipped(iterables, False)
    return prim.iterator(arguments.remaining, lambda: function(*arguments.take()))


def enumerate(iterable, start: int = 0):
    items = iterator_of(iterable)
    number = start - 1

    def take():
        nonlocal number
        number += 1
        return number, items.take()

    return prim.iterator(items.remaining, take)


def reversed(sequence):
    backward = prim.reversed(sequence)
    return backward if isinstance(sequence, (Tensor, Complex)) else iterator_of(backward)


def filter(function, iterable):
    items = iterator_of(iterable)

    def advance():
        while items.remaining() > 0:
            item = items.take()
            if item if function is None else function(item):
                return (item,)
        return ()

    return looking_ahead(advance)


def _flattened(iterables):
    """The items of each iterable in turn: what a generator with several clauses becomes."""
    inner = iterator_of(())

    def advance():
        nonlocal inner
        while inner.remaining() <= 0:
            if iterables.remaining() <= 0:
                return ()
            inner = iterator_of(iterables.take())
        return (inner.take(),)

    return looking_ahead(advance)


def _until_index_error(sequence):
    """For an object whose `__len__` does not say where its `__getitem__` ends."""
    position = 0

    def advance():
        nonlocal position
        if prim.lacks_item(sequence, position):
            return ()
        position += 1
        return (sequence[position - 1],)

    return looking_ahead(advance)
