# What the script compiler calls for caches, enumerations and a few other constructs.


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


def _in_set(items, item) -> bool:
    """`item in {a, b}`. A set finds a tensor by its identity."""
    if isinstance(item, Tensor):
        return any([member is item for member in items])
    return item in [member for member in items if not isinstance(member, Tensor)]


def _format_arguments(values, count: int):
    """The right side of `"..." % values`."""
    items = values if isinstance(values, tuple) else (values,)
    assert len(items) == count, f"the format takes {count} values, not {len(items)}"
    return items


def _joined(separator, items) -> str:
    """The line that `print` makes."""
    return (" " if separator is None else separator).join([str(item) for item in items])


def _searched(iterable):
    """What the generator in `any` or `all` walks. It is run to its end, where Python may stop."""
    if not prim.is_iterator(iterable):
        return iterable
    items = list(iterable)

    def refuse():
        raise ValueError("using an iterator again after any() or all() is not supported")

    iterable.remaining = refuse
    return items


def _is_tensor_of(value, dtype: torch.dtype) -> bool:
    """`isinstance(value, torch.LongTensor)` and its like."""
    return is_tensor(value) and value.dtype == dtype


def _is_parameter(value) -> bool:
    assert not is_tensor(value), "scripts cannot tell a Parameter from another tensor"
    return False


def _parameter_list(values=()):
    parameters = list(values)
    for parameter in parameters:
        assert not is_tensor(parameter) or parameter.requires_grad, (
            "wrap each tensor of a ParameterList in nn.Parameter"
        )
    return parameters


def _require_no_method(attribute):
    """Python would pass the object to a function that its class holds."""
    assert not prim.is_script_function(attribute), (
        "a method must be written with def or lambda, and not be computed"
    )
