# Eigenvalues and singular values by plane rotations: implicit QR steps on a tridiagonal or a
# bidiagonal matrix, and Jacobi's methods for batches of small ones. Vectors are rows, all is real,
# and the largest element is at most about 1.

NEGLIGIBLE = TINY / EPSILON
MOST_STEPS = 40
MOST_SWEEPS = 30


@inline
def make_rotation(f, g):
    """The cosine and sine that turn (f, g) into (length, 0), and that length."""
    unit = 1.0
    if f * f + g * g < NEGLIGIBLE:
        size = max(abs(f), abs(g))
        f, g = 1.0 if size == 0 else f / unit_of(size), g / unit_of(size)
        unit = 0.0 if size == 0 else unit_of(size)
    length = sqrt(f * f + g * g)
    return f / length, g / length, length * unit


@inline
def rotate(x, y, cosine, sine):
    for j in lanes(len(x)):
        x[j], y[j] = cosine * x[j] + sine * y[j], cosine * y[j] - sine * x[j]


def take_ql_step(d, e, z, last):
    """With Wilkinson's shift, on the block that ends at `last`."""
    half_gap = (d[1] - d[0]) / 2
    _, _, root = make_rotation(half_gap, e[0])
    g = d[last] - d[0] + e[0] * (e[0] / (half_gap + with_sign(root, half_gap)))
    cosine, sine, change = 1.0, 1.0, 0.0
    for i in range(last - 1, -1, -1):
        coupling = cosine * e[i]
        cosine, sine, length = make_rotation(g, sine * e[i])
        if i + 1 < last:
            e[i + 1] = length
        g = d[i + 1] - change
        mixed = (d[i] - g) * sine + 2 * cosine * coupling
        change = sine * mixed
        d[i + 1] = g + change
        g = cosine * mixed - coupling
        rotate(z[i + 1], z[i], cosine, sine)
    d[0] -= change
    e[0] = g


def diagonalize_tridiagonal(diagonal, beside, vectors):
    """It starts at the end with the smaller elements, which keeps the digits of a graded matrix."""
    side = len(diagonal)
    if side < 2:
        return
    flips = abs(diagonal[side - 1]) < abs(diagonal[0])
    d = diagonal[::-1] if flips else diagonal
    e = beside[: side - 1][::-1] if flips else beside[: side - 1]
    z = vectors[::-1] if flips else vectors
    size = max(largest_magnitude(diagonal), largest_magnitude(beside[: side - 1]))
    for first in range(side - 1):
        for step in range(MOST_STEPS):
            floor = NEGLIGIBLE if step < MOST_STEPS // 4 else EPSILON * size
            last = side - 1
            for i in range(first, side - 1):
                if not abs(e[i]) > EPSILON / 4 * (abs(d[i]) + abs(d[i + 1])) + floor:
                    e[i], last = 0.0, i
                    break
            if last == first:
                break
            take_ql_step(d[first:], e[first:], z[first:], last - first)


def take_unshifted_step(d, e, u, v):
    """Demmel and Kahan's, which subtracts nothing, and takes a zero on the diagonal to its end."""
    cosine, left_cosine, left_sine = 1.0, 1.0, 0.0
    last = len(d) - 1
    for i in range(last):
        cosine, sine, length = make_rotation(d[i] * cosine, e[i])
        if i > 0:
            e[i - 1] = left_sine * length
        left_cosine, left_sine, d[i] = make_rotation(left_cosine * length, d[i + 1] * sine)
        rotate(v[i], v[i + 1], cosine, sine)
        rotate(u[i], u[i + 1], left_cosine, left_sine)
    rest = d[last] * cosine
    d[last], e[last - 1] = rest * left_cosine, rest * left_sine


def take_shifted_step(d, e, u, v, shift):
    f, g = (abs(d[0]) - shift) * (with_sign(1.0, d[0]) + shift / d[0]), e[0]
    last = len(d) - 1
    for i in range(last):
        cosine, sine, length = make_rotation(f, g)
        if i > 0:
            e[i - 1] = length
        rotate(v[i], v[i + 1], cosine, sine)
        f, beside = cosine * d[i] + sine * e[i], cosine * e[i] - sine * d[i]
        g, below = sine * d[i + 1], cosine * d[i + 1]
        cosine, sine, d[i] = make_rotation(f, g)
        rotate(u[i], u[i + 1], cosine, sine)
        f, d[i + 1] = cosine * beside + sine * below, cosine * below - sine * beside
        if i + 1 < last:
            g, e[i + 1] = sine * e[i + 1], cosine * e[i + 1]
    e[last - 1] = f


def wilkinson_shift(d, e, unit):
    """The root of that for the matrix's product with itself, whose corner is taken in that unit."""
    last = len(d) - 1
    above, upper, beside = e[max(last - 2, 0)] / unit, d[last - 1] / unit, e[last - 1] / unit
    corner = squared(d[last] / unit) + beside * beside
    half_gap = (upper * upper + (above * above if last > 1 else 0.0) - corner) / 2
    _, _, root = make_rotation(half_gap, upper * beside)
    change = squared(upper * beside) / (half_gap + with_sign(root, half_gap))
    return sqrt(max(0.0, corner - change)) * unit


def diagonalize_bidiagonal(d, e, u, v):
    last = len(d) - 1
    for _step in range(MOST_STEPS * len(d)):
        first = last
        for i in range(last - 1, -1, -1):
            if abs(e[i]) > EPSILON / 4 * (abs(d[i]) + abs(d[i + 1])) + NEGLIGIBLE:
                first = i
            else:
                e[i] = 0.0
                if first < last:
                    break
                first, last = i, i
        if first == last:
            break
        block = d[first : last + 1]
        # Higham's estimate of the least singular value, whose digits a shift would drown.
        least = bound = abs(d[first])
        for i in range(first, last):
            bound = abs(d[i + 1]) * (bound / (bound + abs(e[i])))
            least = min(least, bound)
        largest = max(largest_magnitude(block), largest_magnitude(e[first:last]))
        if least <= sqrt(EPSILON) * largest:
            take_unshifted_step(block, e[first:], u[first:], v[first:])
        else:
            shift = wilkinson_shift(block, e[first:], largest)
            take_shifted_step(block, e[first:], u[first:], v[first:], shift)
    for i in range(len(d)):
        if d[i] < 0:
            for j in lanes(len(v.T)):
                v[i, j] = -v[i, j]
        d[i] = abs(d[i])


@inline
def jacobi_rotation(gap, coupling, is_coupled):
    """Its cosine and sine, and how far it moves the first of two diagonal elements, which is
    greater than the second by `gap`. Unless it is coupled, it changes nothing."""
    root = sqrt(gap * gap + 4 * coupling * coupling)
    side = abs(gap) + root
    inverse = 1 / sqrt(2 * root * side)
    sine = with_sign(2 * coupling, gap) * inverse if is_coupled else 0.0
    return side * inverse if is_coupled else 1.0, sine, sine * coupling * 2 * root * inverse


def exchange_if(x, y, exchanges):
    for j in range(len(x)):
        x[j], y[j] = y[j] if exchanges > 0 else x[j], x[j] if exchanges > 0 else y[j]


def sort_together(keys, x, y, direction):
    for i in range(len(keys)):
        for k in range(i + 1, len(keys)):
            excess = direction * (keys[i] - keys[k])
            exchange_if(keys[i : i + 1], keys[k:], excess)
            exchange_if(x[i], x[k], excess)
            exchange_if(y[i], y[k], excess)


def copy_scaled(to, source):
    """Gives the unit that it has divided by."""
    rows, columns = to.shape
    largest = 0.0
    for i in range(rows):
        largest = max(largest, largest_magnitude(source[i]))
    unit = unit_of(largest)
    shrink = 1 / unit
    for i in range(rows):
        for j in range(columns):
            to[i, j] = source[i, j] * shrink
    return unit


def jacobi_eigensystem(a, values, z, s):
    """`a` is symmetric. The values rise."""
    side = len(a)
    unit = copy_scaled(s, a)
    set_identity(z)
    for _sweep in range(MOST_SWEEPS):
        has_moved = False
        for p in range(side):
            for q in range(p + 1, side):
                first, second, coupling = s[p, p], s[q, q], s[p, q]
                limit = EPSILON * EPSILON / 16 * abs(first * second) + NEGLIGIBLE
                is_coupled = coupling * coupling > limit
                if any(is_coupled):
                    has_moved = True
                    cosine, sine, change = jacobi_rotation(first - second, coupling, is_coupled)
                    rotate(s[p], s[q], cosine, sine)
                    rotate(z[p], z[q], cosine, sine)
                    s[p, p] = first + change if is_coupled else first
                    s[q, q] = second - change if is_coupled else second
                    s[p, q] = s[q, p] = 0.0 if is_coupled else coupling
                    for k in range(side):
                        s[k, p], s[k, q] = s[p, k], s[q, k]
        if not any(has_moved):
            break
    for i in range(side):
        values[0, i] = s[i, i] * unit
    sort_together(values[0], z, s[:, :0], 1.0)


def jacobi_singular_system(a, u, values, v, w, scaled):
    """Makes the rows of `a` orthogonal: `a = v.mT * values @ u`. The values fall."""
    side, length = a.shape
    unit = copy_scaled(w, a)
    set_identity(v)
    for _sweep in range(MOST_SWEEPS):
        has_moved = False
        for p in range(side):
            for q in range(p + 1, side):
                first, second, coupling = 0.0, 0.0, 0.0
                for j in range(length):
                    first, second = first + w[p, j] * w[p, j], second + w[q, j] * w[q, j]
                    coupling += w[p, j] * w[q, j]
                limit = length * EPSILON * EPSILON * first * second + NEGLIGIBLE
                is_coupled = coupling * coupling > limit
                if any(is_coupled):
                    has_moved = True
                    cosine, sine, _ = jacobi_rotation(first - second, coupling, is_coupled)
                    rotate(w[p], w[q], cosine, sine)
                    rotate(v[p], v[q], cosine, sine)
        if not any(has_moved):
            break
    sizes, scales = values[0], scaled[0]
    for i in range(side):
        size = unit_of(largest_magnitude(w[i]))
        shrink, squares = 1 / size, 0.0
        for j in range(length):
            squares += squared(w[i, j] * shrink)
        sizes[i] = sqrt(squares) * size * unit
    sort_together(sizes, w, v, -1.0)
    # QR normalizes the rows, and completes those of singular value zero.
    factor_by_reflections(w, scales)
    set_identity(u)
    for i in range(side - 1, -1, -1):
        u[i, i] = with_sign(1.0, w[i, i])
        reflect(u[i:, i:], w[i, i:], scales[i])
