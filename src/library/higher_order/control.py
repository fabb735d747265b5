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


def map_impl(f, mapped_args, operands):
    return stacked_steps([f(*rows, *operands) for rows in zip(*mapped_args)])


def scan(combine_fn, init, xs, additional_inputs):
    carried = tuple(init)
    steps = []
    for rows in zip(*xs):
        results = combine_fn(*carried, *rows, *additional_inputs)
        carried = results[: len(init)]
        steps.append(results[len(init) :])
    return carried + stacked_steps(steps)


def wrap_with_set_grad_enabled(enabled: bool, function, *arguments):
    with prim.grad_mode(enabled):
        return function(*arguments)


def wrap_with_autocast(device_type, dtype, enabled: bool, cache_enabled, function, *arguments):
    assert not enabled, "autocast is not supported: export the model without it"
    return function(*arguments)
