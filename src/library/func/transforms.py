# torch.func: functions that give functions. `vmap` is a loop over the batch.


@helper
def stacked_results(results, out_dims):
    first = results[0]
    if isinstance(first, (Tensor, Complex)):
        return stack(results, out_dims)
    dims = [out_dims] * len(first) if isinstance(out_dims, int) else out_dims
    return tuple([stacked_results([r[k] for r in results], dim) for k, dim in enumerate(dims)])


def vmap(func, in_dims=0, out_dims=0):
    def mapped(*arguments):
        dims = [in_dims] * len(arguments) if isinstance(in_dims, int) else in_dims
        assert len(dims) == len(arguments), "vmap needs one of in_dims for each argument"
        sizes = [x.size(dim) for x, dim in zip(arguments, dims) if dim is not None]
        assert min(sizes) == max(sizes), f"vmap needs batches of one size, not {sizes}"
        results = []
        for row in range(sizes[0]):
            rows = [x if dim is None else select(x, dim, row) for x, dim in zip(arguments, dims)]
            results.append(func(*rows))
        return stacked_results(results, out_dims)

    return mapped


@helper
def traced_by(func, arguments, argnums, has_aux: bool):
    """The output, the arguments that it is differentiated by, and a tuple of anything auxiliary."""
    given = list(arguments)
    with enable_grad():
        for position in listed_tensors(argnums):
            given[position] = tracked(given[position], True)
        result = func(*given)
    sources = [given[position] for position in listed_tensors(argnums)]
    return (result[0], sources, (result[1],)) if has_aux else (result, sources, ())


def grad_and_value(func, argnums=0, has_aux: bool = False):
    def evaluated(*arguments):
        output, sources, rest = traced_by(func, arguments, argnums, has_aux)
        found = seeded_gradients([output], [None], sources, is_grad_enabled())
        return nested_like(argnums, found), (output, *rest) if has_aux else output

    return evaluated


def grad(func, argnums=0, has_aux: bool = False):
    def gradient(*arguments):
        found, value = grad_and_value(func, argnums, has_aux)(*arguments)
        return (found, value[1]) if has_aux else found

    return gradient


def jacrev(func, argnums=0, *, has_aux: bool = False):
    def jacobian(*arguments):
        outputs, sources, rest = traced_by(func, arguments, argnums, has_aux)
        rows = [jacobians_of(y, sources, is_grad_enabled()) for y in listed_tensors(outputs)]
        found = nested_like(outputs, [nested_like(argnums, row) for row in rows])
        return (found, *rest) if has_aux else found

    return jacobian


@helper
def with_first_axes_last(x: Tensor, count: int) -> Tensor:
    return permute(x, list(range(count, x.dim())) + list(range(count)))


def jacfwd(func, argnums=0, has_aux: bool = False):
    """The pull-back is linear in its seeds, and its Jacobian is the transpose of the one wanted.
    Unlike jacrev, this takes no NaN from a branch of `where` that was not chosen."""

    def jacobian(*arguments):
        outputs, sources, rest = traced_by(func, arguments, argnums, has_aux)
        keeps_graph = is_grad_enabled()
        with enable_grad():
            seeds = [requires_grad_(zeros_like(y)) for y in listed_tensors(outputs)]
            back = seeded_gradients(listed_tensors(outputs), seeds, sources, True)
        columns = [jacobians_of(x, seeds, keeps_graph) for x in back]
        rows = [
            [with_first_axes_last(blocks[k], x.dim()) for blocks, x in zip(columns, sources)]
            for k in range(len(seeds))
        ]
        found = nested_like(outputs, [nested_like(argnums, row) for row in rows])
        return (found, *rest) if has_aux else found

    return jacobian


def hessian(func, argnums=0):
    return jacrev(jacrev(func, argnums), argnums)


def vjp(func, *primals):
    outputs, sources = traced(func, primals, True)

    def pull_back(cotangents):
        seeds = listed_tensors(cotangents)
        return tuple(seeded_gradients(listed_tensors(outputs), seeds, sources, is_grad_enabled()))

    return outputs, pull_back


def jvp(func, primals, tangents):
    return torch.autograd.functional.jvp(func, tuple(primals), tuple(tangents), is_grad_enabled())
