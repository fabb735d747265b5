# torch.func: functions that give functions. Arguments and results are trees of tensors.


@helper
def axes_of_leaves(tree, dims) -> list:
    """`dims` has the structure of the tree, but may stop early with one entry for a whole part."""
    if dims is None or isinstance(dims, int):
        return [dims] * len(prim.leaves(tree))
    assert isinstance(tree, (list, tuple, dict)) and len(dims) == len(tree), (
        "vmap needs one of in_dims for each argument, and one of out_dims for each result"
    )
    keys = list(tree.keys()) if isinstance(tree, dict) else range(len(tree))
    return [axis for key in keys for axis in axes_of_leaves(tree[key], dims[key])]


def vmap(func, in_dims=0, out_dims=0, randomness: str = "error", *, chunk_size=None):
    """The compiler chooses its own chunks. Keyword arguments are not mapped."""

    def mapped(*arguments, **keywords):
        batches = prim.leaves(arguments)
        axes = axes_of_leaves(arguments, in_dims)
        sizes = [x.size(axis) for x, axis in zip(batches, axes) if axis is not None]
        assert len(sizes) > 0, "vmap needs a tensor to map over"
        for size in sizes:
            assert size == sizes[0], f"vmap needs batches of one size, not {sizes[0]} and {size}"

        def of_row(row: int):
            rows = [
                x if axis is None else selected(x, wrap_dim(axis, x.dim()), row)
                for x, axis in zip(batches, axes)
            ]
            return func(*with_rows(arguments, in_dims, rows), **keywords)

        results = stacked_rows(of_row, sizes[0], randomness == "same")
        dims = out_dims
        if isinstance(results, (Tensor, Complex)) and isinstance(dims, tuple) and len(dims) == 1:
            dims = dims[0]
        pairs = zip(prim.leaves(results), axes_of_leaves(results, dims))
        placed = [y[0] if axis is None else movedim(y, 0, axis) for y, axis in pairs]
        return prim.with_leaves(results, placed)

    return mapped


@helper
def with_rows(arguments, in_dims, rows: List[Tensor]) -> list:
    """An argument that is not mapped is passed as it is, so that changes to it last."""
    dims = [in_dims] * len(arguments) if isinstance(in_dims, int) else in_dims
    copies = prim.with_leaves(arguments, rows)
    return [x if dim is None else copy for x, copy, dim in zip(arguments, copies, dims)]


@helper
def traced_by(func, arguments, argnums, has_aux: bool, keywords=None):
    """The output, the tree that it is differentiated by, and a tuple of anything auxiliary."""
    given = list(arguments)
    with enable_grad():
        for position in listed_tensors(argnums):
            tensors = [tracked(x, True) for x in prim.leaves(given[position])]
            assert len(tensors) > 0, f"argument {position} has no tensor to differentiate by"
            given[position] = prim.with_leaves(given[position], tensors)
        sources = nested_like(argnums, [given[position] for position in listed_tensors(argnums)])
        sources = prim.with_leaves(sources, prim.leaves(sources))
        result = func(*given, **(keywords or {}))
    return (result[0], sources, (result[1],)) if has_aux else (result, sources, ())


def grad_and_value(func, argnums=0, has_aux: bool = False):
    def evaluated(*arguments, **keywords):
        output, sources, rest = traced_by(func, arguments, argnums, has_aux, keywords)
        found = seeded_gradients([output], [None], prim.leaves(sources), is_grad_enabled())
        return prim.with_leaves(sources, found), (output, *rest) if has_aux else output

    return evaluated


def grad(func, argnums=0, has_aux: bool = False):
    def gradient(*arguments, **keywords):
        found, value = grad_and_value(func, argnums, has_aux)(*arguments, **keywords)
        return (found, value[1]) if has_aux else found

    return gradient


@helper
def jacobian_function(find, func, argnums, has_aux: bool):
    def jacobian(*arguments):
        outputs, sources, rest = traced_by(func, arguments, argnums, has_aux)
        rows = find(prim.leaves(outputs), prim.leaves(sources), is_grad_enabled())
        found = prim.with_leaves(outputs, [prim.with_leaves(sources, row) for row in rows])
        return (found, *rest) if has_aux else found

    return jacobian


def jacrev(func, argnums=0, *, has_aux: bool = False, chunk_size=None):
    return jacobian_function(reverse_jacobians, func, argnums, has_aux)


def jacfwd(func, argnums=0, has_aux: bool = False, *, randomness: str = "error"):
    return jacobian_function(forward_jacobians, func, argnums, has_aux)


def hessian(func, argnums=0):
    def second_derivatives(*arguments):
        outputs, sources, _ = traced_by(func, arguments, argnums, False)
        tensors = prim.leaves(sources)

        def tree_of(y: Tensor):
            if y.dim() == 0:
                rows = hessians_of_sum(y, tensors, is_grad_enabled())
            else:
                with enable_grad():
                    slopes = reverse_jacobians([y], tensors, True)[0]
                rows = forward_jacobians(slopes, tensors, is_grad_enabled())
            return prim.with_leaves(sources, [prim.with_leaves(sources, row) for row in rows])

        return prim.with_leaves(outputs, [tree_of(y) for y in prim.leaves(outputs)])

    return second_derivatives


def vjp(func, *primals, has_aux: bool = False):
    outputs, sources, rest = traced_by(func, primals, tuple(range(len(primals))), has_aux)

    def pull_back(cotangents):
        results, seeds = prim.leaves(outputs), prim.leaves(cotangents)
        assert len(seeds) == len(results), f"{len(results)} outputs need as many cotangents"
        found = seeded_gradients(results, seeds, prim.leaves(sources), is_grad_enabled())
        return prim.with_leaves(sources, found)

    return (outputs, pull_back, *rest)


@helper
def tangent_function(outputs, sources):
    def push_forward(*tangents):
        seeds = prim.leaves(tangents)
        found = pushed_forward(prim.leaves(outputs), prim.leaves(sources), seeds, is_grad_enabled())
        return prim.with_leaves(outputs, found)

    return push_forward


def linearize(func, *primals):
    outputs, sources, _ = traced_by(func, primals, tuple(range(len(primals))), False)
    return outputs, tangent_function(outputs, sources)


def jvp(func, primals, tangents, *, strict: bool = False, has_aux: bool = False):
    outputs, sources, rest = traced_by(func, primals, tuple(range(len(primals))), has_aux)
    return (outputs, tangent_function(outputs, sources)(*tangents), *rest)
