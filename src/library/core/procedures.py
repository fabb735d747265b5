# Calls of what library/procedures/ defines. No gradient passes through one, so its caller needs a
# derivative rule.


def on_parts(function, x):
    return Complex(function(x.real), function(x.imag)) if isinstance(x, Complex) else function(x)


def with_batch(x: Tensor, batch: List[int]) -> Tensor:
    """One matrix that serves the whole batch is not repeated."""
    sizes = x.shape[-2:]
    if prim.provably(count_of(x.shape[:-2]) == 1):
        return prim.reshape(x, [1] * len(batch) + sizes)
    return prim.expand(x, batch + sizes)


def run_procedure(
    name: str, inputs: list, results, work, cycles: int, interleaves, options=(), dtypes=None
):
    """The last input has the whole batch. `results` and `work` list the shapes of matrices, and
    `dtypes` their dtypes, if those are not the first input's. If any input is complex, all results
    are."""
    batch = inputs[-1].shape[:-2]
    is_complex = any([isinstance(x, Complex) for x in inputs])
    parts = [p for x in inputs for p in (parts_of(as_complex(x)) if is_complex else [x])]
    copies = 2 if is_complex else 1
    shapes = [batch + shape for shape in results + work for _ in range(copies)]
    given = [with_batch(prim.detach(part), batch) for part in parts]
    flags = [is_complex, interleaves, *options]
    kinds = [parts[0].dtype] * len(results + work) if dtypes is None else dtypes
    count = copies * len(results)
    made = prim.procedure(name, given, shapes, kinds, count, cycles * copies**2, flags)
    return [Complex(*made[2 * i : 2 * i + 2]) for i in range(len(results))] if is_complex else made
