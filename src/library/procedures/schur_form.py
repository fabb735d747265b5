# Eigenvalues of general matrices: balancing, Hessenberg form, and shifted QR steps, of two shifts
# at once if the matrix is real. They stop at blocks of two rows, whose eigenvalues have a formula.

MOST_BALANCING_SWEEPS = 100
LARGEST_PLAIN_BLOCK = 64
LARGEST_WINDOW = 96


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


def clear_column(h, k, v, y):
    """Below the subdiagonal, by the reflection `v` from both sides. Gives its scale."""
    side = len(h)
    for i in range(len(v)):
        v[i], h[k + 1 + i, k] = h[k + 1 + i, k], 0.0
    scale = make_reflection(v)
    h[k + 1, k], v[0] = v[0], 1.0
    for left, right in threads(len(y), len(y) * len(v) // 8):
        own = y[left:right]
        fill_row(own, 0.0)
        for first in range(0, len(v), 8):
            factors = conj(v[first : min(first + 8, len(v))])
            for j in lanes(0, len(own), 4):
                own[j] = remainder_at(own, factors, h[k + 1 + first :, k + 1 + left :], j)
    for first, last in threads(side, side * len(v) // 4):
        for i in range(first, last):
            row = h[i, k + 1 :]
            if i > k:
                add_multiple(row, conj(scale) * v[i - k - 1], y)
            add_multiple(row, -scale * dot(row, v), conj(v))
    return scale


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
        scaled[0, k] = clear_column(h, k, packed[k, k + 1 :], work[0, k + 1 :])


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


@inline
def shifted_column(h, shift):
    """The first of `h - shift`. For a real matrix, that of its product with its conjugate."""
    gap, below = h[0, 0] - shift, h[1, 0]
    if COMPLEX:
        return gap, below, 0.0
    size = magnitude(gap) + abs(below)
    first = (gap * conj(gap / size)).real + below / size * h[0, 1]
    return first, below / size * (gap.real + (h[1, 1] - shift.real)), below / size * h[2, 1]


@inline
def short_reflection(x, y, z):
    """As make_reflection: what is left of `x`, the scale and the rest of the vector."""
    unit = unit_of(magnitude(x) + magnitude(y) + magnitude(z))
    is_done = y == 0 and z == 0
    shrink = 1 / unit
    head, second, third = x * shrink, y * shrink, z * shrink
    length = -with_sign(sqrt(squared(head) + squared(second) + squared(third)), x.real)
    factor = 0.0 if is_done else quotient(1.0, head - length)
    scale = 0.0 if is_done else (length - head) / length
    return x if is_done else length * unit, scale, second * factor, third * factor


def chase_bulge(h, basis, first, last, top, end, shift):
    """Rows from `top` on and columns up to `end` are kept up to date."""
    bulge0, bulge1, bulge2 = shifted_column(h[first:, first:], shift)
    for k in range(first, last):
        count = 2 if COMPLEX else min(3, last + 1 - k)
        if k > first:
            bulge0, bulge1 = h[k, k - 1], h[k + 1, k - 1]
            bulge2 = h[k + count - 1, k - 1].real if count == 3 else 0.0
        rest, scale, second, third = short_reflection(bulge0, bulge1, bulge2)
        if k > first:
            h[k, k - 1], h[k + 1, k - 1], h[k + count - 1, k - 1] = rest, 0.0, 0.0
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


def choose_shift(h, first, last, step):
    """An odd shift now and then breaks the symmetry of a matrix such as a permutation."""
    _, shift = block_eigenvalues(h[last - 1 :, last - 1 :])
    if step % 10 == 9:
        corner = first if step % 20 == 9 else last - 2
        size = magnitude(h[corner + 1, corner]) + magnitude(h[corner + 2, corner + 1])
        shift = h[corner + 2, corner + 2] + size * complex(0.75, 0.66)
    return shift


def count_unconverged(t, spike):
    """The leading rows of a window's Schur form, after which its spike is negligible."""
    count = len(t)
    for _block in range(len(t)):
        last = count - 1
        first = last - 1 if last > 0 and t[last, max(last - 1, 0)] != 0 else last
        size = magnitude(t[last, last]) + sqrt(magnitude(t[first, last] * t[last, first]))
        is_apart = first == 0 or t[first, max(first - 1, 0)] == 0
        if (
            not is_apart
            or max(magnitude(spike[first]), magnitude(spike[last])) > EPSILON * size / 2
        ):
            break
        count = first
        if count == 0:
            break
    return count


def multiply_in_place(rows, factor, spare):
    old = matrix(spare, len(rows), len(rows.T))
    copy_block(old, rows)
    set_product(rows, factor, old)


def deflate_early(h, basis, start, last, top, end, shifts, work):
    """Braman, Byers and Mathias's method. In the Schur form of the window from `start` on, the one
    element left of it becomes a spike. Where that is negligible, eigenvalues have converged. Gives
    the count of the others, which are good shifts."""
    side = last + 1 - start
    window = matrix(work, side + 1, side + 1)
    vectors = matrix(work[(side + 1) * (side + 1) :], side, side)
    z = matrix(work[2 * (side + 1) * (side + 1) :], side, side)
    spare = work[3 * (side + 1) * (side + 1) :]
    t, spike = window[1:, 1:], window[1:, 0]
    fill_row(window[0], 0.0)
    copy_block(t, h[start:, start:])
    set_identity(vectors)
    take_qr_steps(t, vectors, shifts, shifts, work, False)
    for i in range(side):
        spike[i] = h[start, start - 1] * conj(vectors[i, 0])
    count = count_unconverged(t, spike)
    if count < side:
        for i in range(count, side):
            spike[i] = 0.0
        copy_block(z, vectors.T)
        for k in range(count - 1):
            v = spare[: side - k]
            scale = clear_column(window, k, v, spare[side : 2 * side - k])
            reflect(z[:, k:], conj(v), scale)
        copy_block(h[start : last + 1, start - 1 : last + 1], window[1:])
        multiply_in_place(h[start : last + 1, last + 1 : end], conj(z.T), spare)
        multiply_in_place(basis[start : last + 1], z.T, spare)
        above, old = h[top:start, start : last + 1], matrix(spare, start - top, side)
        copy_block(old, above)
        set_product(above, old, z)
    return count


def take_qr_steps(h, basis, values, shifts, work, deflates_early: Static):
    """The rows of `values` get the real and the imaginary parts, or NaN if the steps do not
    converge. If the basis has no columns, nothing else is meant."""
    side = len(h)
    is_whole = len(basis.T) > 0
    last, step, waiting, fewest = side - 1, 0, 0, 0
    for _attempt in range(MOST_STEPS * side):
        first = 0
        for k in range(last, 0, -1):
            if is_uncoupled(h, k, NEGLIGIBLE if step < MOST_STEPS else EPSILON):
                h[k, k - 1], first = 0.0, k
                break
        top, end = 0 if is_whole else first, side if is_whole else last + 1
        if last - first < 2:
            values[0, last], values[1, last] = h[last, last].real, h[last, last].imag
            if first < last:
                upper, lower = block_eigenvalues(h[first:, first:])
                values[0, first], values[1, first] = upper.real, upper.imag
                values[0, last], values[1, last] = lower.real, lower.imag
            last, step = first - 1, 0
            if last < 0:
                break
        elif not deflates_early or last - first < LARGEST_PLAIN_BLOCK or step > 5:
            chase_bulge(h, basis, first, last, top, end, choose_shift(h, first, last, step))
            step += 1
        elif waiting > fewest:
            shift = complex(shifts[0, waiting - 1].real, shifts[1, waiting - 1].real)
            chase_bulge(h, basis, first, last, top, end, shift)
            waiting -= 1 if COMPLEX or shift.imag == 0 else 2
        else:
            size = min(16 + (last - first) // 12, LARGEST_WINDOW)
            waiting = deflate_early(h, basis, last + 1 - size, last, top, end, shifts, work)
            # After a good harvest, another is cheaper than steps.
            fewest = waiting if 7 * (size - waiting) > size else max(waiting - 2 * size // 3, 0)
            step += 1
    for i in range(last + 1):
        values[0, i] = values[1, i] = INFINITY - INFINITY


def schur_form(hessenberg, start, h, basis, values, shifts, work, deflates_early: Static):
    side = len(hessenberg)
    copy_padded(h, hessenberg)
    copy(basis, start)
    take_qr_steps(h[:, :side], basis, values, shifts, work[0], deflates_early)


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
        if magnitude(x[i]) > 16:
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
    for first, last in threads(side, side * side * side // 8):
        for turn in range(first, last):
            k = from_both_ends(turn, side)
            find_eigenvector(vectors[k], t, values, rotations, k)
