# Which of several equal elements kthvalue names. PyTorch's choice is the one that Sedgewick's
# quickselect leaves in place, so this makes the same exchanges, a whole partition at a time.
# Everything works along the last axis. `order` says which element stands at each position.


@helper
def comes_after(a: Tensor, b: Tensor) -> Tensor:
    return (a > b) | (isnan(a) & ~isnan(b))


@helper
def entries_at(x: Tensor, positions: Tensor) -> Tensor:
    return gathered(x, x.dim() - 1, positions)


@helper
def exchanged(order: Tensor, first: Tensor, second: Tensor, is_wanted: Tensor) -> Tensor:
    position = positions_along(order, order.dim() - 1)
    source = where(position == first, second, where(position == second, first, position))
    return entries_at(order, where(is_wanted, source, position))


@helper
def with_pair_sorted(rows: Tensor, order: Tensor, first: Tensor, second: Tensor, is_wanted: Tensor):
    a, b = [entries_at(rows, entries_at(order, position)) for position in [first, second]]
    return exchanged(order, first, second, is_wanted & comes_after(a, b))


@helper
def positions_by_turn(is_stop: Tensor, turn: Tensor, missing: int) -> Tensor:
    """Where a scan stops for the first time, the second time, and so on."""
    axis = is_stop.dim() - 1
    places = coordinates_along(where(is_stop, turn, -1), axis)
    nowhere = filled(is_stop.shape, missing, torch.int64)
    return prim.scatter(nowhere, positions_along(is_stop, axis), places, "replace")


@helper
def partitioned(rows: Tensor, order: Tensor, low: Tensor, high: Tensor, is_wanted: Tensor):
    """Two scans close in on each other, and exchange the elements at their first stops, their
    second stops, and so on, until they cross. Gives the order, and where each scan ended."""
    axis = rows.dim() - 1
    position = positions_along(rows, axis)
    values = entries_at(rows, order)
    pivot = entries_at(values, low)
    is_inside = is_wanted & (position > low + 1) & (position < high)
    stops_up = is_inside & ~comes_after(pivot, values)
    stops_down = is_inside & ~comes_after(values, pivot)
    turn_up = cumsum(stops_up, axis) - 1
    turn_down = stops_down.sum(axis, True) - cumsum(stops_down, axis)
    ups = prim.min(positions_by_turn(stops_up, turn_up, rows.size(axis)), high)
    downs = prim.max(positions_by_turn(stops_down, turn_down, -1), low + 1)
    turns = (ups <= downs).sum(axis, True)
    source = where(stops_down & (turn_down < turns), entries_at(ups, turn_down), position)
    source = where(stops_up & (turn_up < turns), entries_at(downs, turn_up), source)
    # A scan also stops at what the last exchange has put in its way.
    last_up = where(turns > 0, entries_at(ups, turns - 1), low + 1)
    last_down = where(turns > 0, entries_at(downs, turns - 1), high)
    up = prim.min(entries_at(ups, turns), prim.max(last_down, last_up + 1))
    down = prim.max(entries_at(downs, turns), prim.min(last_up, last_down - 1))
    return entries_at(order, source), up, down


@helper
def selected_position(rows: Tensor, rank: int, is_wanted: Tensor) -> Tensor:
    """Where the element at `rank` in sorted order comes from. The last axis stays, with size 1."""
    order = prim.copy(positions_along(rows, rows.dim() - 1))
    low = filled(rows.shape[:-1] + [1], 0, torch.int64)
    high = where(is_wanted, rows.size(-1) - 1, low)
    while torch.any(low < high):
        is_long = high - low > 1
        order = exchanged(order, prim.div(low + high, 2), low + 1, is_long)
        order = with_pair_sorted(rows, order, low + 1, high, is_long)
        order = with_pair_sorted(rows, order, low, high, low < high)
        order = with_pair_sorted(rows, order, low + 1, low, is_long)
        order, up, down = partitioned(rows, order, low, high, is_long)
        order = exchanged(order, low, down, is_long)
        low = where(is_long, where(down <= rank, up, low), high)
        high = where(is_long & (down >= rank), down - 1, high)
    return entries_at(order, full_like(low, rank))
