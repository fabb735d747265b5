# The distinct slices of a tensor, found by sorting.


def runs_of_rows(rows: Tensor):
    """Where each run of equal rows starts, the run of each row, and the length of each run."""
    before = sliced(prim.pad(rows, prim.tensor(0, rows.dtype), [1, 0], [0, 0]), 0, 0, len(rows))
    starts_run = (rows != before).any(1) | (prim.iota([len(rows)], 0) == 0)
    starts = true_positions(starts_run, true_count(starts_run))
    ends = prim.pad(starts, prim.tensor(len(rows), torch.int64), [0], [1])
    return starts, cumsum(starts_run, 0) - 1, sliced(ends, 0, 1, len(starts)) - starts


def runs_of_numbers(x: Tensor, gives_runs: bool, gives_lengths: bool):
    """Of a vector, in one pass: the first number of each run, and then as `runs_of_rows`. What is
    not asked for is empty."""
    keys = upcast_half(x)
    changes = (keys[1:] != keys[:-1]).sum()
    count = prim.bounded(changes + min(len(x), 1), 0, len(x))
    shapes = [[1, count], [1, len(x) if gives_runs else 0], [1, count if gives_lengths else 0]]
    options, dtypes = [gives_runs, gives_lengths], [keys.dtype, torch.int64, torch.int64]
    values, runs, lengths = run_procedure(
        "list_runs", [keys.unsqueeze(0)], shapes, [], 4 * len(x), False, options, dtypes
    )
    return prim.cast(values[0], x.dtype), runs[0], lengths[0]


def distinct_slices(
    self: Tensor,
    dim: int | None,
    consecutive: bool,
    gives_inverse: bool = True,
    gives_counts: bool = True,
):
    """The distinct elements or slices, which of them each input is, and their counts. What is not
    asked for means nothing."""
    x = flatten(self) if dim is None else self
    axis = 0 if dim is None else wrap_dim(dim, x.dim())
    rows = flatten(movedim(prim.detach(x), axis, 0).unsqueeze(-1), 1)
    position = prim.iota([len(rows)], 0)
    order = position
    if not consecutive:
        for column in range(rows.size(1) - 1, -1, -1):
            keys = taken_along(selected(rows, 1, column), 0, order)
            order = taken_along(order, 0, argsort(keys))
        rows = taken_along(rows, 0, order)
    if x.dim() == 1 and not prim.requires_grad(x) and not prim.provably(len(x) <= LONGEST_SCANNED):
        values, run, counts = runs_of_numbers(selected(rows, 1, 0), gives_inverse, gives_counts)
    else:
        starts, run, counts = runs_of_rows(rows)
        values = taken_along(x, axis, starts if consecutive else taken_along(order, 0, starts))
    if not gives_inverse:
        return values, run, counts
    inverse = run if consecutive else prim.scatter(position, run, [order], "replace")
    return values, prim.reshape(inverse, self.shape) if dim is None else inverse, counts


def asked_for(results, return_inverse: bool, return_counts: bool):
    values, inverse, counts = results
    if return_inverse:
        return (values, inverse, counts) if return_counts else (values, inverse)
    return (values, counts) if return_counts else values
