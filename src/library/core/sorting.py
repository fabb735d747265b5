# The distinct slices of a tensor, found by sorting.


def runs_of_rows(rows: Tensor):
    """Where each run of equal rows starts, the run of each row, and the length of each run."""
    before = sliced(prim.pad(rows, prim.tensor(0, rows.dtype), [1, 0], [0, 0]), 0, 0, len(rows))
    starts_run = (rows != before).any(1) | (prim.iota([len(rows)], 0) == 0)
    starts = true_positions(starts_run, true_count(starts_run))
    ends = prim.pad(starts, prim.tensor(len(rows), torch.int64), [0], [1])
    return starts, cumsum(starts_run, 0) - 1, sliced(ends, 0, 1, len(starts)) - starts


def distinct_slices(self: Tensor, dim: int | None, consecutive: bool):
    """The distinct elements or slices, which of them each input is, and their counts."""
    x = flatten(self) if dim is None else self
    axis = 0 if dim is None else wrap_dim(dim, x.dim())
    rows = flatten(movedim(prim.detach(x), axis, 0).unsqueeze(-1), 1)
    position = prim.iota([len(rows)], 0)
    order = position
    if not consecutive:
        for column in range(rows.size(1) - 1, -1, -1):
            keys = taken_along(selected(rows, 1, column), 0, order)
            order = taken_along(order, 0, argsort(keys))
    starts, run, counts = runs_of_rows(rows if consecutive else taken_along(rows, 0, order))
    inverse = run if consecutive else prim.scatter(position, run, [order], "replace")
    values = taken_along(x, axis, starts if consecutive else taken_along(order, 0, starts))
    return values, prim.reshape(inverse, self.shape) if dim is None else inverse, counts


def asked_for(results, return_inverse: bool, return_counts: bool):
    values, inverse, counts = results
    if return_inverse:
        return (values, inverse, counts) if return_counts else (values, inverse)
    return (values, counts) if return_counts else values
