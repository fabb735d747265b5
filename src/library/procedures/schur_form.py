# Eigenvalues of general matrices: balancing, Hessenberg form, and shifted QR steps, of two shifts
# at once if the matrix is real. They stop at blocks of two rows, whose eigenvalues have a formula.

MOST_BALANCING_SWEEPS = 100


def couples(line: Strided, own, first, last):
    is_coupled = False
    for j in range(first, last):
        if j != own and line[j] != 0:
            is_coupled = True
            break
    return is_coupled


def isolate_eigenvalues(a, order):
    """Moves rows and columns that are zero off the diagonal to the ends, where their eigenvalues
    stay exact. Gives the range of the rest."""
    first, last = 0, len(a)
    for _sweep in range(len(a)):
        own, place = -1, 0
        for i in range(last - 1, first - 1, -1):
            if not couples(a[i], i, first, last):
                own, place, last = i, last - 1, last - 1
                break
            if not couples(a[:, i], i, first, last):
                own, place, first = i, first, first + 1
                break
        if own < 0:
            break
        swap_rows(a[own], a[place])
        swap_rows(a[:, own], a[:, place])
        order[own], order[place] = order[place], order[own]
    return first, last


def balance(a, units, first, last):
    """Scales rows and columns by powers of two, until each row is about as large as its column.
    That keeps the eigenvalues, and large elements no longer drown them."""
    side = len(a)
    for _sweep in range(MOST_BALANCING_SWEEPS):
        has_moved = False
        for i in range(first, last):
            row, column = 0.0, 0.0
            for j in lanes(first, last):
                row, column = row + magnitude(a[i, j]), column + magnitude(a[j, i])
            factor = exponent(sqrt(2 * row) / sqrt(column))
            unit = units[i].real * factor
            is_better = column * factor + row / factor < 0.9 * (column + row)
            if is_better and TINY < unit * unit < 1 / TINY:
                has_moved, units[i] = True, unit
                for j in range(side):
                    if j != i:
                        a[i, j], a[j, i] = a[i, j] / factor, a[j, i] * factor
        if not has_moved:
            break


def reduce_to_hessenberg(a, h, packed, scaled, changes, divisor, work):
    """The rows of `changes` get an order and units. The form is that of `a` in that order, with its
    rows divided by the units and its columns multiplied, and all divided by the divisor. Its
    reflections are shifted."""
    side = len(a)
    copy(h, a)
    for i in range(side):
        changes[0, i], changes[1, i] = i, 1.0
    low, high = isolate_eigenvalues(h, changes[0])
    balance(h, changes[1], low, high)
    largest = 0.0
    for i in range(side):
        largest = max(largest, largest_magnitude(h[i]))
    divisor[0, 0] = unit = unit_of(largest)
    for i in range(side):
        fill_row(packed[i], 0.0)
        for j in lanes(side):
            h[i, j] = h[i, j] / unit
    for k in range(side - 1):
        v, y = packed[k, k + 1 :], work[0, k + 1 :]
        for i in range(k + 1, side):
            packed[k, i], h[i, k] = h[i, k], 0.0
        scaled[0, k] = scale = make_reflection(v)
        h[k + 1, k], v[0] = v[0], 1.0
        fill_row(y, 0.0)
        for first in range(0, len(v), 8):
            factors, rows = conj(v[first : min(first + 8, len(v))]), h[k + 1 + first :, k + 1 :]
            for j in lanes(0, len(y), 4):
                y[j] = remainder_at(y, factors, rows, j)
        for first, last in threads(side, side * len(v) // 4):
            for i in range(first, last):
                row = h[i, k + 1 :]
                if i > k:
                    add_multiple(row, conj(scale) * v[i - k - 1], y)
                add_multiple(row, -scale * dot(row, v), conj(v))


@inline
def complex_root(z):
    if not is_complex(z):
        root = sqrt(abs(z))
        return complex(root if z >= 0 else 0.0, 0.0 if z >= 0 else root)
    unit = unit_of(magnitude(z))
    larger = sqrt((sqrt(squared(z / unit)) * unit + abs(z.real)) / 2)
    smaller = abs(z.imag) / (2 * max(larger, TINY))
    is_right = z.real >= 0
    return complex(
        larger if is_right else smaller, with_sign(smaller if is_right else larger, z.imag)
    )


def block_eigenvalues(block):
    """Of two rows. The second is the nearer to the last element."""
    a, b, c, d = block[0, 0], block[0, 1], block[1, 0], block[1, 1]
    unit = unit_of(max(magnitude(a - d), sqrt(magnitude(b)) * sqrt(magnitude(c))))
    half, product = (a - d) / (2 * unit), (b / unit) * (c / unit)
    root = complex_root(half * half + product)
    far = half + root if (conj(root) * half).real >= 0 else half - root
    near = 0.0 if far == 0 else -quotient(product, far)
    first, second = d + far * unit, d + near * unit
    return first, conj(first) if not COMPLEX and root.imag != 0 else second


@inline
def reflect_three(x, y, z, scale, second, third):
    """By a reflection of three elements, or of two if the third is not wanted."""
    for j in lanes(len(x)):
        weight = scale * (x[j] + conj(second) * y[j] + conj(third) * z[j])
        x[j], y[j], z[j] = x[j] - weight, y[j] - weight * second, z[j] - weight * third


@inline
def reflect_two(x, y, scale, second):
    for j in lanes(len(x)):
        weight = scale * (x[j] + conj(second) * y[j])
        x[j], y[j] = x[j] - weight, y[j] - weight * second


def chase_bulge(h, basis, first, last, top, end, v):
    """`v` is the first column of the shifted block. Rows from `top` on and columns up to `end` are
    kept up to date."""
    for k in range(first, last):
        count = 2 if COMPLEX else min(3, last + 1 - k)
        for i in range(count if k > first else 0):
            v[i], h[k + i, k - 1] = h[k + i, k - 1], 0.0
        scale = make_reflection(v[:count])
        if k > first:
            h[k, k - 1] = v[0]
        second, third = v[1], v[count - 1]
        rows, columns = h[k:, k:end], h[top : min(k + count, last) + 1, k:].T
        if not COMPLEX and count == 3:
            reflect_three(rows[0], rows[1], rows[2], scale, second, third)
            reflect_three(basis[k], basis[k + 1], basis[k + 2], scale, second, third)
            for i in range(len(columns.T)):
                x, y, z = columns[0, i], columns[1, i], columns[2, i]
                weight = scale * (x + second * y + third * z)
                columns[0, i], columns[1, i] = x - weight, y - weight * second
                columns[2, i] = z - weight * third
        else:
            reflect_two(rows[0], rows[1], conj(scale), second)
            reflect_two(basis[k], basis[k + 1], scale, conj(second))
            reflect_two(columns[0], columns[1], scale, conj(second))


@inline
def is_uncoupled(h, k, floor):
    """Ahues and Tisseur's test of the element left of the diagonal in row k."""
    below, above = magnitude(h[k, k - 1]), magnitude(h[k - 1, k])
    own, gap = magnitude(h[k, k]), magnitude(h[k - 1, k - 1] - h[k, k])
    beside = own + magnitude(h[k - 1, k - 1])
    total = max(own, gap) + max(below, above)
    is_slight = below * (above / total) <= max(NEGLIGIBLE, EPSILON * own * (gap / total))
    return not below > floor or (below <= EPSILON * (beside if beside > 0 else 1.0) and is_slight)


def start_bulge(h, first, last, step, v):
    """An odd shift now and then breaks the symmetry of a matrix such as a permutation."""
    other, shift = block_eigenvalues(h[last - 1 :, last - 1 :])
    if step % 10 == 9:
        corner = first if step % 20 == 9 else last - 2
        size = magnitude(h[corner + 1, corner]) + magnitude(h[corner + 2, corner + 1])
        shift = h[corner + 2, corner + 2] + size * complex(0.75, 0.66)
    gap, below = h[first, first] - shift, h[first + 1, first]
    if COMPLEX:
        v[0], v[1] = gap, below
    else:
        size = magnitude(gap) + abs(below)
        v[0] = (gap * conj(gap / size)).real + below / size * h[first, first + 1]
        v[1] = below / size * (gap.real + (h[first + 1, first + 1] - shift.real))
        v[2] = below / size * h[first + 2, first + 1]


def schur_form(hessenberg, start, h, basis, values, work):
    """The rows of `values` get the real and the imaginary parts, or NaN if the steps do not
    converge. If the basis has no columns, nothing else is meant."""
    side = len(hessenberg)
    is_whole = len(basis.T) > 0
    copy_padded(h, hessenberg)
    copy(basis, start)
    last, step = side - 1, 0
    for _attempt in range(MOST_STEPS * side):
        first = 0
        for k in range(last, 0, -1):
            if is_uncoupled(h, k, NEGLIGIBLE if step < MOST_STEPS else EPSILON):
                h[k, k - 1], first = 0.0, k
                break
        if last - first >= 2:
            start_bulge(h, first, last, step, work[0])
            top, end = 0 if is_whole else first, side if is_whole else last + 1
            chase_bulge(h, basis, first, last, top, end, work[0])
            step += 1
        else:
            values[0, last], values[1, last] = h[last, last].real, h[last, last].imag
            if first < last:
                upper, lower = block_eigenvalues(h[first:, first:])
                values[0, first], values[1, first] = upper.real, upper.imag
                values[0, last], values[1, last] = lower.real, lower.imag
            last, step = first - 1, 0
            if last < 0:
                break
    for i in range(last + 1):
        values[0, i] = values[1, i] = INFINITY - INFINITY


def split_block(t, k, value, rotation):
    """Makes the block at row k triangular, with `value` first, by a rotation whose first column is
    that eigenvector."""
    x, y = value - t[k + 1, k + 1], t[k + 1, k]
    if magnitude(x) + magnitude(y) < magnitude(t[k, k + 1]) + magnitude(value - t[k, k]):
        x, y = t[k, k + 1], value - t[k, k]
    unit = unit_of(magnitude(x) + magnitude(y))
    length = sqrt(squared(x / unit) + squared(y / unit))
    rotation[0] = cosine = x / unit / length
    rotation[1] = sine = y / unit / length
    for j in range(k, len(t)):
        p, q = t[k, j], t[k + 1, j]
        t[k, j], t[k + 1, j] = conj(cosine) * p + conj(sine) * q, cosine * q - sine * p
    for i in range(k + 2):
        p, q = t[i, k], t[i, k + 1]
        t[i, k], t[i, k + 1] = cosine * p + sine * q, conj(cosine) * q - conj(sine) * p


def find_eigenvector(x, t, values, rotations, k):
    fill_row(x, 0.0)
    x[k] = 1.0
    least = max(EPSILON * magnitude(values[k]), NEGLIGIBLE)
    for i in range(k - 1, -1, -1):
        gap = values[k] - values[i]
        x[i] = quotient(
            dot(t[i, i + 1 : k + 1], x[i + 1 :]), least if magnitude(gap) < least else gap
        )
        if magnitude(x[i]) > 1024:
            shrink = 1 / exponent(magnitude(x[i]))
            for j in lanes(i, k + 1):
                x[j] *= shrink
    for i in range(min(k + 1, len(x) - 1)):
        cosine, sine, p, q = rotations[i, 0], rotations[i, 1], x[i], x[i + 1]
        x[i], x[i + 1] = cosine * p - conj(sine) * q, sine * p + conj(cosine) * q


def schur_eigenvectors(form, valued, vectors, t, rotations):
    """Complex, and as rows."""
    side = len(t)
    values = dense(valued[0])
    copy(t, form)
    for k in range(side - 1):
        rotations[k, 0], rotations[k, 1] = 1.0, 0.0
        if t[k + 1, k] != 0:
            split_block(t, k, values[k], rotations[k])
    # Long and short vectors take turns, so that shares are equal.
    for first, last in threads(side, side * side * side // 8):
        for turn in range(first, last):
            k = turn // 2 if turn % 2 == 0 else side - 1 - turn // 2
            find_eigenvector(vectors[k], t, values, rotations, k)
