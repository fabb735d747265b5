# The derivatives that a host asks of a whole model.


def first_float_output(result):
    if isinstance(result, Complex):
        raise RuntimeError("derivatives need a real first output; pass it through view_as_real")
    if isinstance(result, Tensor):
        return result if prim.is_float(result.dtype) else None
    if isinstance(result, dict):
        return first_float_output(list(result.values()))
    for item in result if isinstance(result, (list, tuple)) else prim.fields(result):
        found = first_float_output(item)
        if found is not None:
            return found
    return None


def cheaper_jacobian(y: Tensor, x: Tensor, create_graph: bool) -> Tensor:
    """Forward mode takes a pass for each input element, and reverse mode for each output one."""
    if numel(x) <= numel(y):
        return prim.copy(forward_jacobians([y], [x], create_graph)[0][0])
    return prim.copy(reverse_jacobians([y], [x], create_graph)[0][0])


def seed_or_ones(name: str, seed: Tensor | None, model: Tensor) -> Tensor:
    if seed is None:
        return ones_like(model)
    assert (
        seed.dim() == model.dim()
        and count_of([int(a == b) for a, b in zip(seed.shape, model.shape)]) == 1
    ), f"'{name}' must be {prim.describe(model)}, not {prim.describe(seed)}"
    return seed


def with_derivatives(result, objective: Tensor | None, requests, create_graph: bool):
    """Gives the result and a dict. Each request is a kind, a name, a tensor and a seed."""
    y = first_float_output(result) if objective is None else objective
    assert y is not None, "derivatives need an output that is a tensor of floats"
    found = {}
    for kind, name, x, _ in requests:
        if kind == "jacobian":
            found["jacobian_" + name] = cheaper_jacobian(y, x, create_graph)
        elif kind == "hessian":
            found["hessian_" + name] = hessians_of_sum(y, [x], create_graph)[0][0]
    pulled = [request for request in requests if request[0] == "vjp"]
    if len(pulled) > 0:
        cotangent = seed_or_ones("cotangent", pulled[0][3], y)
        adjoints = seeded_gradients([y], [cotangent], [x for _, _, x, _ in pulled], create_graph)
        for request, adjoint in zip(pulled, adjoints):
            found["vjp_" + request[1]] = adjoint
    pushed = [request for request in requests if request[0] == "jvp"]
    if len(pushed) > 0:
        tangents = [seed_or_ones("tangent_" + name, seed, x) for _, name, x, seed in pushed]
        found["jvp"] = pushed_forward([y], [x for _, _, x, _ in pushed], tangents, create_graph)[0]
    if objective is not None:
        found["objective"] = y if create_graph else prim.detach(y)
    if create_graph:
        return result, found
    released = [prim.detach(y) if prim.requires_grad(y) else y for y in prim.leaves(result)]
    return prim.with_leaves(result, released), found
