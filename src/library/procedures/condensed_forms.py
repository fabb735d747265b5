# Reductions by reflections to tridiagonal and bidiagonal form, of matrices held transposed.
#
# These are bound by memory. So a step's update waits for the next step, and is made in the pass
# that reads the matrix for that one. Matrices are padded with zeros to multiples of PADDING, and
# vectors are zero where a step does not act, so that loops take only whole, aligned vectors.

PADDING = 8
MOST_PARTS = 16
SHARED_ELEMENTS = 65536  # that repay a task


@inline
def part_count(elements):
    """A sum over rows is taken in parts, whose number must not depend on that of the threads."""
    return (
        1 if elements < 2 * SHARED_ELEMENTS else 4 if elements < 8 * SHARED_ELEMENTS else MOST_PARTS
    )


def copy_padded(to, source: Strided):
    rows, columns = source.shape
    copy(to[:rows, :columns], source)
    for i in range(len(to)):
        fill_row(to[i, columns if i < rows else 0 :], 0.0)


def add_parts(sums, first):
    for part in range(1, len(sums)):
        add_multiple(sums[0, first:], 1.0, sums[part, first:])


def update_symmetric(s, v, w, u, y, first, part, parts):
    """For its part of the pairs of rows from `first` on: `a -= v @ w.mH + w @ v.mH`, and then
    `y = a @ u`. The squares along the diagonal are held whole."""
    side = len(s)
    fill_row(y[first // PADDING * PADDING :], 0.0)
    start = first // 2 + (part + parts * side - first // 2) % parts
    for turn in range((side // 2 - start + parts - 1) // parts):
        i = 2 * (start + turn * parts)
        upper, lower = s[i], s[i + 1]
        v0, w0, u0 = conj(v[i]), conj(w[i]), u[i]
        v1, w1, u1 = conj(v[i + 1]), conj(w[i + 1]), u[i + 1]
        corner = i // PADDING * PADDING
        for j in lanes(corner, corner + PADDING):
            a0, a1 = upper[j] - w0 * v[j] - v0 * w[j], lower[j] - w1 * v[j] - v1 * w[j]
            upper[j], lower[j], y[j] = a0, a1, y[j] + a0 * u0 + a1 * u1
        sum0, sum1 = ZERO, ZERO
        for j in lanes(corner + PADDING, side):
            a0, a1 = upper[j] - w0 * v[j] - v0 * w[j], lower[j] - w1 * v[j] - v1 * w[j]
            sum0 += conj(a0) * u[j]
            sum1 += conj(a1) * u[j]
            upper[j], lower[j], y[j] = a0, a1, y[j] + a0 * u0 + a1 * u1
        y[i] += sum0
        y[i + 1] += sum1


def tridiagonalize(a, s, bands, scaled, work):
    """`a` is Hermitian. Gives shifted reflections, and the diagonal and the one beside it."""
    side, padded = len(a), len(s)
    v, w, u, sums = work[0], work[1], work[2], work[3:]
    copy_padded(s, a)
    for i in range(3):
        fill_row(work[i], 0.0)
    for k in range(side):
        row = s[k]
        for j in lanes(k, side):
            u[j] = row[j] - conj(w[k]) * v[j] - conj(v[k]) * w[j]
        bands[0, k], bands[1, k] = u[k].real, 0.0
        if k == side - 1:
            break
        u[k], v[k], w[k] = 0.0, 0.0, 0.0
        scale = make_reflection(u[k + 1 : side])
        scaled[0, k], bands[1, k], u[k + 1] = scale, u[k + 1], 1.0
        elements = (side - k) * (side - k) // 2
        parts = part_count(elements)
        for first, last in threads(parts, elements // 2):
            for part in range(first, last):
                update_symmetric(s, v, w, u, sums[part], k + 1, part, parts)
        add_parts(sums[:parts], k + 1)
        y = sums[0]
        along = -0.5 * squared(scale) * dot(conj(y[k + 1 : padded]), u[k + 1 :])
        for j in lanes(k + 1, side):
            row[j], v[j], w[j] = u[j], u[j], scale * y[j] + along * u[j]


@inline
def first_group(first, part, parts):
    """Groups of four rows are dealt out in turn, so each stays with one thread."""
    return first // 4 + (part + parts * first - first // 4) % parts


def update_general(s, x, w, u, y, following, first, part, parts):
    """For its part of the rows from `first` on: `s -= outer(x, u) + outer(w, y)`, and then
    `x = s @ conj(following)`."""
    start = first_group(first, part, parts)
    for turn in range((len(s) // 4 - start + parts - 1) // parts):
        i = 4 * (start + turn * parts)
        x0, x1, x2, x3 = x[i], x[i + 1], x[i + 2], x[i + 3]
        w0, w1, w2, w3 = w[i], w[i + 1], w[i + 2], w[i + 3]
        sum0, sum1, sum2, sum3 = ZERO, ZERO, ZERO, ZERO
        for j in lanes((first - 1) // PADDING * PADDING, len(u)):
            a0, a1 = s[i, j] - x0 * u[j] - w0 * y[j], s[i + 1, j] - x1 * u[j] - w1 * y[j]
            a2, a3 = s[i + 2, j] - x2 * u[j] - w2 * y[j], s[i + 3, j] - x3 * u[j] - w3 * y[j]
            element = conj(following[j])
            s[i, j], s[i + 1, j], s[i + 2, j], s[i + 3, j] = a0, a1, a2, a3
            sum0, sum1 = sum0 + a0 * element, sum1 + a1 * element
            sum2, sum3 = sum2 + a2 * element, sum3 + a3 * element
        x[i], x[i + 1], x[i + 2], x[i + 3] = sum0, sum1, sum2, sum3


def combine_rows(s, v, y, first, part, parts):
    """`y = v @ s` for the same rows. It starts with the last, which are still in the cache."""
    left = (first - 1) // PADDING * PADDING
    fill_row(y[left:], 0.0)
    start = first_group(first, part, parts)
    for turn in range((len(s) // 4 - start + parts - 1) // parts - 1, -1, -1):
        i = 4 * (start + turn * parts)
        v0, v1, v2, v3 = v[i], v[i + 1], v[i + 2], v[i + 3]
        for j in lanes(left, len(y)):
            y[j] = y[j] + v0 * s[i, j] + v1 * s[i + 1, j] + v2 * s[i + 2, j] + v3 * s[i + 3, j]


def bidiagonalize(a, s, right, bands, left_scales, right_scales, work):
    """Of a matrix that is not wide, to upper form. `s` gets the left reflections, and `right` the
    shifted right ones."""
    side, length = a.shape
    x, w, v, u, following, sums = work[0], work[1], work[2], work[3], work[4], work[5:]
    y = sums[0]
    copy_padded(s, a)
    for i in range(6):
        fill_row(work[i], 0.0)
    for k in range(side):
        row = s[k]
        for j in lanes(k, length):
            following[j] = row[j] - x[k] * u[j] - w[k] * y[j]
        scale = make_reflection(following[k:length])
        left_scales[0, k], bands[0, k], bands[1, k] = scale, following[k], 0.0
        following[k] = 1.0
        fill_row(right[k, : k + 1], 0.0)
        fill_row(x[k // 4 * 4 : k + 1], 0.0)
        w[k], v[k] = 0.0, 0.0
        copy_row(row[k:length], following[k:])
        if k == side - 1:
            break
        elements = (side - k) * (length - k)
        parts = part_count(elements)
        for first, last in threads(parts, elements // 2):
            for part in range(first, last):
                update_general(s, x, w, u, y, following, k + 1, part, parts)
        for i in range(k + 1, side):
            x[i] *= conj(scale)
            v[i] = conj(s[i, k] - x[i])
        right_scale = make_reflection(v[k + 1 : side])
        right_scales[0, k], bands[1, k], v[k + 1] = right_scale, v[k + 1], 1.0
        for first, last in threads(parts, elements // 2):
            for part in range(first, last):
                combine_rows(s, v, sums[part], k + 1, part, parts)
        add_parts(sums[:parts], k + 1)
        overlap = dot(v[k + 1 : side], x[k + 1 :])
        following[k], u[k] = 0.0, 0.0
        for j in lanes(k + 1, length):
            u[j], y[j] = following[j], y[j] - overlap * following[j]
        for i in lanes(k + 1, side):
            right[k, i], w[i] = v[i], right_scale * conj(v[i])
