# What the script compiler calls for caches and enumerations.


def _memoizing(function, maxsize: int | None = 128, typed: bool = False):
    """functools.lru_cache. The dict's order is that of the latest uses."""
    assert not typed, "a typed lru_cache is not supported"
    results = {}

    def call(*arguments):
        if arguments not in results:
            results[arguments] = function(*arguments)
        result = results[arguments]
        if maxsize is not None:
            results[arguments] = results.pop(arguments)
            if len(results) > maxsize:
                results.pop(list(results)[0])
        return result

    return call


def _cached(value):
    """The argument or result of a cached function that is run again in place of keeping a cache."""
    prim.freeze(value)


def _enum_member(member, name: str, value):
    member.name = name
    member.value = value
    member._value_ = value
    return member


def _as_member(argument, *members):
    """The member that a host means by a value."""
    for member in members:
        if isinstance(argument, (Scalar, str)) and argument == member.value:
            return member
    return argument
