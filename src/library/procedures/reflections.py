# Householder reflections, and QR by them. Each matrix is held as its transpose, so that a column
# is a dense row. A reflection is `1 - scale * v @ v.mH`, in which the first element of `v` is 1.

FEWEST_BLOCKED_ROWS = 12


def make_reflection(x):
    """Gives the scale, as LAPACK's `larfg` does. `x[0]` becomes the real number that is left of
    `x`, and the rest becomes `v`."""
    head, tail = x[0], x[1:]
    largest = largest_magnitude(tail)
    unit = unit_of(max(largest, magnitude(head)))
    shrink = 1 / unit
    squares = 0.0
    for j in lanes(len(tail)):
        squares += squared(tail[j] * shrink)
    is_done = largest == 0 and squares == 0 and head.imag == 0
    near_one = head * shrink
    length = -with_sign(sqrt(squared(near_one) + squares), head.real)
    factor = 0.0 if is_done else quotient(1.0, near_one - length)
    for j in lanes(len(tail)):
        tail[j] = tail[j] * shrink * factor
    x[0] = head if is_done else length * unit
    return 0.0 if is_done else (length - near_one) / length


def reflect(rows, v, scale):
    """It does not read `v[0]`."""
    for i in range(len(rows)):
        row = rows[i]
        weight = scale * (row[0] + dot(row[1:], conj(v[1:])))
        row[0] -= weight
        add_multiple(row[1:], -weight, v[1:])


@inline
def block_size(count):
    return min(count, 16 if count < 192 else 32)


def reflect_by_block(rows, packed: Strided, scales: Strided, is_adjoint, work):
    """Applies the product of the reflections in `packed`, or its adjoint, to each row. That is
    `rows -= rows @ weighted.mH @ vectors`, which needs only products."""
    count, length = packed.shape
    vectors = matrix(work, count, length)
    weighted = matrix(work[count * length :], count, length)
    gram = matrix(work[2 * count * length :], count, count)
    weights = matrix(work[count * (2 * length + count) :], len(rows), count)
    copy_block(vectors, packed if is_adjoint else packed[::-1])
    is_blocked = len(rows) >= FEWEST_BLOCKED_ROWS
    for i in range(count):
        first = i if is_adjoint else count - 1 - i
        fill_row(vectors[i, :first], 0.0)
        vectors[i, first] = 1.0
        if not is_blocked:
            scale = conj(scales[first]) if is_adjoint else scales[first]
            reflect(rows[:, first:], vectors[i, first:], scale)
    if not is_blocked:
        return
    set_product(gram, vectors, conj(vectors.T))
    for i in range(count):
        scale = scales[i] if is_adjoint else conj(scales[count - 1 - i])
        for j in lanes(0, length, 4):
            weighted[i, j] = scale * remainder_at(vectors[i], gram[i, :i], weighted, j)
    height = len(rows)
    for first, last in threads((height + 11) // 12, height * length * count // 16):
        top, bottom = min(12 * first, height), min(12 * last, height)
        own = weights[top:bottom]
        tiled_product(own, rows[top:bottom], conj(weighted.T), 1.0, False, -height)
        tiled_product(rows[top:bottom], own, vectors, -1.0, True, -height)


def factor_by_reflections(a, scales):
    for i in range(len(scales)):
        scales[i] = make_reflection(a[i, i:])
        reflect(a[i + 1 :, i:], a[i, i:], conj(scales[i]))


def qr(a, packed, scaled, work):
    """As LAPACK's `geqrf`."""
    scales = scaled[0]
    copy(packed, a)
    if INTERLEAVED:
        factor_by_reflections(packed, scales)
        return
    count = len(scales)
    size = max(block_size(count), 1)
    for block in range((count + size - 1) // size):
        first, last = block * size, min(block * size + size, count)
        factor_by_reflections(packed[first:last, first:], scales[first:last])
        if last < len(packed):
            panel = packed[first:last, first:]
            reflect_by_block(packed[last:, first:], panel, scales[first:last], True, work[0])


def apply_reflections(packed, scaled, given, x, work, is_adjoint: Static, is_shifted: Static):
    """Multiplies each row by Q, or by its adjoint. The rows are those given, continued as in an
    identity. Shifted reflections start one place right of the diagonal."""
    scales = scaled[0]
    count = len(scales)
    shift = 1 if is_shifted else 0
    set_identity(x)
    copy(x[: len(given), : len(given.T)], given)
    if INTERLEAVED:
        for step in range(count):
            i = step if is_adjoint else count - 1 - step
            v = work[0, i + shift : len(x.T)]
            copy_row(v, packed[i, i + shift :])
            reflect(x[:, i + shift :], v, conj(scales[i]) if is_adjoint else scales[i])
        return
    size = max(block_size(count), 1)
    blocks = (count + size - 1) // size
    for step in range(blocks):
        first = size * (step if is_adjoint else blocks - 1 - step)
        last = min(first + size, count)
        untouched = min(first, len(x)) if len(given) == 0 and not is_adjoint else 0
        rows, panel = x[untouched:, first + shift :], packed[first:last, first + shift : len(x.T)]
        reflect_by_block(rows, panel, scales[first:last], is_adjoint, work[0])
