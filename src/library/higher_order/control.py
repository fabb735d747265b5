# The operators of torch.export that take graphs, which arrive as functions that give tuples.


def cond(pred, true_fn, false_fn, operands=()):
    return true_fn(*operands) if pred else false_fn(*operands)


def while_loop(cond_fn, body_fn, carried_inputs, additional_inputs=()):
    carried = tuple(carried_inputs)
    while only_result(cond_fn(*carried, *additional_inputs)):
        carried = tuple(body_fn(*carried, *additional_inputs))
    return carried


@helper
def only_result(results):
    return results[0] if isinstance(results, tuple) else results


@helper
def stacked_steps(steps):
    return tuple([stack(list(column)) for column in zip(*steps)])


@helper
def without_steps(step, xs):
    """A step on zeros shows what shapes the steps would have given."""
    results = step([new_zeros(x, x.shape[1:]) for x in xs])
    return tuple([new_zeros(y, [0] + y.shape) for y in results])


def map_impl(f, mapped_args, operands):
    if prim.guardedly(len(mapped_args[0]) == 0):
        return without_steps(lambda rows: f(*rows, *operands), mapped_args)
    return stacked_steps([f(*rows, *operands) for rows in zip(*mapped_args)])


def scan(combine_fn, init, xs, additional_inputs):
    carried = tuple(init)
    if prim.guardedly(len(xs[0]) == 0):
        first = without_steps(lambda rows: combine_fn(*init, *rows, *additional_inputs), xs)
        return tuple([clone(x) for x in init]) + first[len(init) :]
    steps = []
    for rows in zip(*xs):
        results = combine_fn(*carried, *rows, *additional_inputs)
        carried = results[: len(init)]
        steps.append(results[len(init) :])
    return carried + stacked_steps(steps)


def associative_scan(combine_fn, xs, additional_inputs=()):
    if prim.guardedly(len(xs[0]) <= 1):
        return tuple([clone(x) for x in xs])
    carried = tuple([clone(x[0]) for x in xs])
    columns = [[x] for x in carried]
    for row in range(1, len(xs[0])):
        carried = tuple(combine_fn(*carried, *[x[row] for x in xs], *additional_inputs))
        for column, x in zip(columns, carried):
            column.append(x)
    return tuple([stack(column) for column in columns])


def invoke_subgraph(subgraph, identifier, *operands):
    return subgraph(*operands)


def wrap_with_set_grad_enabled(enabled: bool, function, *arguments):
    with prim.grad_mode(enabled):
        return function(*arguments)


def wrap_with_autocast(device_type, dtype, enabled: bool, cache_enabled, function, *arguments):
    assert not enabled, "autocast is not supported: export the model without it"
    return function(*arguments)
