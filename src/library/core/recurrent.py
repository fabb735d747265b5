# The driver of every recurrent layer. For each direction it projects the inputs of all times in one
# matmul, and then steps a cell through time. A cell takes (direction, projected input, states) and
# returns the new states, of which the first is its output.


def step_through_time(cell, side: int, is_reversed: bool, projected: Tensor, starts, lengths):
    """Past a sequence's length its states stay as they are, and its outputs are zero."""
    steps = len(projected)
    states = tuple([prim.copy(start) for start in starts])
    outputs = filled([steps] + states[0].shape, 0, projected.dtype)
    for step in range(steps):
        time = steps - 1 - step if is_reversed else step
        updated = tuple(cell(side, selected(projected, 0, time), states))
        if lengths is None:
            prim.assign(selected(outputs, 0, time), updated[0])
            states = updated
        else:
            is_running = unsqueeze(lengths > time, 1)
            prim.assign(selected(outputs, 0, time), prim.select(is_running, updated[0], 0.0))
            states = tuple([prim.select(is_running, new, old) for new, old in zip(updated, states)])
    return outputs, states


def recurrent_layer(cell, project, x: Tensor, starts, reversals: List[bool], lengths):
    """`x` is [time, batch, features], and `project(direction, x)` is its part in the gates.
    `starts`, `reversals` and the two results, outputs and states, have one item per direction."""
    passes = [
        step_through_time(cell, side, is_reversed, project(side, x), starts[side], lengths)
        for side, is_reversed in enumerate(reversals)
    ]
    return [outputs for outputs, _ in passes], [states for _, states in passes]
