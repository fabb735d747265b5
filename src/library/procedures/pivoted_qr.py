# QR with pivoting of columns, which shows the rank. Columns are held as rows, as in reflections.py.
#
# The choice of a pivot needs only the norms of the rest. So each step just reads the matrix, and
# the updates of several steps are made together, by one product.


def extend_estimate(y, column, estimate, is_largest):
    """Bischof's incremental estimate of an extreme singular value of a triangle, which is the norm
    of `y @ triangle` for a unit vector. Gives the estimate for one more column, and updates `y`."""
    k = len(column) - 1
    along = dot(y[:k], column)
    unit = unit_of(max(max(estimate, magnitude(along)), abs(column[k].real)))
    old, beside, new = estimate / unit, along / unit, column[k].real / unit
    coupling, half_gap = conj(beside) * new, (old * old + squared(beside) - new * new) / 2
    root = sqrt(half_gap * half_gap + squared(coupling))
    lead = abs(half_gap) + root + EPSILON * EPSILON
    length = sqrt(lead * lead + squared(coupling))
    first = (lead if half_gap >= 0 else coupling) / length
    second = (conj(coupling) if half_gap >= 0 else lead) / length
    for j in lanes(k):
        y[j] *= first if is_largest else -conj(second)
    y[k] = second if is_largest else conj(first)
    larger = sqrt(new * new + half_gap + root)
    return unit * (larger if is_largest else old * abs(new) / larger)


def delay_reflection(rows, weights, vectors, overlaps, scale, k, squares, measured):
    """What the rows stand for is `rows - weights @ vectors`. This finds the weights of the last
    vector, settles element `k`, and takes that off each sum of squares. A sum that has lost half of
    its digits is measured again."""
    step = len(vectors) - 1
    for i in range(len(rows)):
        row, own = rows[i], weights[i, : step + 1]
        along, settled = ZERO, row[k]
        for j in lanes(k // 8 * 8, len(row), 4):
            along += row[j] * conj(vectors[step, j])
        for j in lanes(step):
            along -= own[j] * overlaps[0, j]
            settled -= own[j] * overlaps[1, j]
        own[step], row[k] = scale * along, settled - scale * along
        squares[i] -= squared(row[k])
        if squares[i] < sqrt(EPSILON) * measured[i]:
            total = 0.0
            for j in lanes(k + 1, len(row)):
                total += squared(remainder_at(row, own, vectors, j))
            squares[i] = measured[i] = total


def reflect_rest(packed, scale, k, weights, vectors, overlaps, norms):
    """Starts to apply the reflection in row `k`, which becomes the last of the vectors."""
    side, step = len(packed), len(vectors) - 1
    v = vectors[step]
    fill_row(v[:k], 0.0)
    copy_row(v[k:], packed[k, k:])
    v[k] = 1.0
    for i in range(step):
        overlaps[0, i], overlaps[1, i] = dot(vectors[i, k:], conj(v[k:])), vectors[i, k]
    for first, last in threads(side - k - 1, (side - k) * (side - k) // 4):
        top, bottom = k + 1 + first, k + 1 + last
        own, squares, measured = weights[top:], norms[0, top:], norms[1, top:]
        delay_reflection(packed[top:bottom], own, vectors, overlaps, scale, k, squares, measured)


def pivoted_qr(tolerance, a, packed, scaled, ordered, rank, weights, vectors, work):
    """Of a square matrix whose largest element is about 1. As in LAPACK's `gelsy`, it stops at the
    rank: the side of the largest triangle whose estimated condition is within the tolerance."""
    side, scales, order = len(a), scaled[0], ordered[0]
    norms, of_least, of_largest, overlaps = work[:2].real, work[2], work[3], work[4:]
    copy(packed, a)
    for i in range(side):
        norms[0, i] = norms[1, i] = dot(packed[i], conj(packed[i])).real
        scales[i], order[i], of_least[i], of_largest[i] = 0.0, i, 1.0, 1.0
    rank[0, 0], least, largest = 0.0, 0.0, 0.0
    for k in range(side):
        step, chosen = k % len(vectors), k + int(place_of_largest(norms[0, k:]))
        if step == 0 and k > 0:
            subtract_product(packed[k:, k:], weights[k:], vectors[:, k:])
        swap_rows(packed[k], packed[chosen])
        swap_rows(weights[k, :step], weights[chosen])
        order[k], order[chosen] = order[chosen], order[k]
        norms[0, chosen], norms[1, chosen] = norms[0, k], norms[1, k]
        row = packed[k]
        for j in lanes(k, side, 4):
            row[j] = remainder_at(row, weights[k, :step], vectors, j)
        scale = make_reflection(row[k:])
        if k == 0:
            least = largest = abs(row[0].real)
        else:
            least = extend_estimate(of_least, row[: k + 1], least, False)
            largest = extend_estimate(of_largest, row[: k + 1], largest, True)
        if not least > tolerance[0, 0].real * largest:
            break
        scales[k], rank[0, 0] = scale, k + 1
        reflect_rest(packed, conj(scale), k, weights, vectors[: step + 1], overlaps, norms)
