# Triangular solves, Cholesky and LU. Each halves its matrix until a few rows are left, so that
# nearly all of the work is in products.

LEAF_ROWS = 12
PANEL_COLUMNS = 16
STRIPE_ROWS = 16
STRIPE_COLUMNS = 48


def substitute(t: Strided, x, is_upper, is_unit):
    """Replaces `x` by the solution for a triangle of `t`."""
    side = len(x)
    if INTERLEAVED or side <= LEAF_ROWS:
        for step in range(side):
            i = side - 1 - step if is_upper else step
            first = i + 1 if is_upper else 0
            pivot = 1.0 if is_unit else t[i, i]
            eliminate(x[i], t[i, first : first + step], x[first:], pivot)
        return
    count = first_half(side, LEAF_ROWS)
    early = side - count if is_upper else 0
    late = 0 if is_upper else count
    solved, rest = x[early : early + count], x[late : late + side - count]
    substitute(t[early:, early:], solved, is_upper, is_unit)
    subtract_product(rest, t[late : late + len(rest), early : early + count], solved)
    substitute(t[late:, late:], rest, is_upper, is_unit)


def substitute_in_columns(t: Strided, x, is_upper, is_unit):
    """With enough columns, threads need not meet until the end."""
    side, columns = x.shape
    for first, last in threads(max(columns // 32, 1), side * side * columns // 32):
        end = columns if last == max(columns // 32, 1) else last * 32
        if first < last:
            substitute(t, x[:, first * 32 : end], is_upper, is_unit)


def solve_triangle(t, b, x, is_upper: Static, is_unit: Static):
    copy(x, b)
    if INTERLEAVED:
        substitute(t, x, is_upper, is_unit)
    else:
        substitute_in_columns(t, x, is_upper, is_unit)


def invert_lower(t, x, is_unit: Static):
    """A stripe of columns at a time, from where they stop being zero."""
    side = len(x)
    set_identity(x)
    width = max(side // (8 * STRIPE_COLUMNS), 1) * STRIPE_COLUMNS
    stripes = (side + width - 1) // width
    for begin, end in threads(stripes, side * side * side // 64):
        for turn in range(begin, end):
            first = width * from_both_ends(turn, stripes)
            substitute(
                t[first:, first:], x[first:, first : min(first + width, side)], False, is_unit
            )


def substitute_vector(t, x, is_upper, is_unit):
    """It reads the triangle along whichever axis is dense."""
    side = len(x)
    for step in range(side):
        i = side - 1 - step if is_upper else step
        pivot = 1.0 if is_unit else t[i, i]
        if is_dense(t):
            first = i + 1 if is_upper else 0
            x[i] = quotient(x[i] - dot(dense(t[i, first : first + step]), x[first:]), pivot)
        else:
            first = 0 if is_upper else i + 1
            x[i] = quotient(x[i], pivot)
            add_multiple(x[first : first + side - 1 - step], -x[i], dense(t[first:, i]))


def solve_triangle_for_rows(t, b, x, is_upper: Static, is_unit: Static):
    """For a few right-hand sides, each of which is a row."""
    for i in range(len(x)):
        for j in range(len(t)):
            x[i, j] = b[i, j]
        substitute_vector(t, x[i], is_upper, is_unit)


def factor_rows(r):
    """The leading rows of an upper Cholesky factor. As in LAPACK, the first pivot that is not
    positive stays on the diagonal. What follows it means nothing."""
    rows = len(r)
    if INTERLEAVED or rows <= LEAF_ROWS:
        is_sound = True
        for i in range(rows):
            pivot = r[i, i].real
            for k in range(i):
                pivot -= squared(r[k, i])
            root = sqrt(pivot)
            r[i, i] = (root if pivot > 0 else pivot) if is_sound else r[i, i]
            is_sound = is_sound and pivot > 0
            row, factors = r[i, i + 1 :], conj(r[:i, i])
            for j in lanes(0, len(row), 4):
                row[j] = remainder_at(row, factors, r[:, i + 1 :], j) / root if is_sound else row[j]
        return
    half = first_half(rows, LEAF_ROWS)
    factor_rows(r[:half])
    subtract_upper_product(r[half:, half:], conj(r[:half, half:rows].T), r[:half, half:])
    factor_rows(r[half:, half:])


def copy_upper(to, source: Strided):
    """Also some of what lies below the diagonal."""
    if INTERLEAVED:
        copy(to, source)
        return
    side = len(to)
    stripes = (side + STRIPE_ROWS - 1) // STRIPE_ROWS
    for begin, end in threads(stripes, side * side // 4):
        for turn in range(begin, end):
            first = STRIPE_ROWS * from_both_ends(turn, stripes)
            copy_block(to[first : min(first + STRIPE_ROWS, side), first:], source[first:, first:])


def cholesky(a, r):
    """`a = r.mH @ r`, from the upper triangle of `a`."""
    copy_upper(r, a)
    factor_rows(r)
    for i in range(len(r)):
        fill_row(r[i, :i], 0.0)


def pull_back_factor(r: Strided, s):
    """Cholesky's steps, differentiated from the last to the first."""
    side = len(s)
    if INTERLEAVED or side <= LEAF_ROWS:
        for i in range(side - 1, -1, -1):
            eliminate(s[i, i + 1 :], r[i, i + 1 : side], s[i + 1 :, i + 1 :], r[i, i])
            total = s[i, i]
            for k in range(i + 1, side):
                total -= s[i, k] * r[i, k]
                s[k, i] = s[i, k]
            s[i, i] = total / r[i, i]
        return
    half = first_half(side, LEAF_ROWS)
    beside, coupling = s[:half, half:], r[:half, half:side]
    pull_back_factor(r[half:, half:], s[half:, half:])
    subtract_product(beside, coupling, s[half:, half:])
    substitute_in_columns(r, beside, True, False)
    subtract_upper_product(s[:half, :half], coupling, beside.T)
    pull_back_factor(r, s[:half, :half])
    copy(s[half:, :half], beside.T)


def cholesky_gradient(r, halved, s):
    """The gradient of a real symmetric matrix, from half that of its upper factor."""
    copy_upper(s, halved)
    pull_back_factor(r, s)


@inline
def place_of_largest(x):
    """The first such place, or 0 if all are NaN."""
    largest = largest_magnitude(x)
    place = INFINITY
    for j in lanes(len(x)):
        place = min(place, float(j) if magnitude(x[j]) == largest else INFINITY)
    return place if place < INFINITY else 0.0


def factor_panel(p, swaps):
    """Crout's method, on columns that are the rows of `p`."""
    for i in range(len(p)):
        column = p[i, i:]
        for j in lanes(0, len(column), 4):
            column[j] = remainder_at(column, p[i, :i], p[:, i:], j)
        chosen = i + int(place_of_largest(column))
        swaps[i] = chosen
        for k in range(len(p)):
            p[k, i], p[k, chosen] = p[k, chosen], p[k, i]
        pivot = 1.0 if column[0] == 0 else column[0]
        for j in lanes(1, len(column)):
            column[j] = quotient(column[j], pivot)
        for k in range(i + 1, len(p)):
            p[k, i] = remainder_at(p[k], p[k, :i], p, i)


def factor_columns(a, first, last, swaps, work):
    """Rows are swapped whole, as soon as their panel is done."""
    if last - first <= PANEL_COLUMNS:
        panel = work[: last - first, : len(a) - first]
        copy_block(panel, a[first:, first:].T)
        factor_panel(panel, swaps[first:])
        for i in range(first, last):
            swaps[i] += first
            if swaps[i] != i:
                swap_rows(a[i], a[int(swaps[i])])
        copy_block(a[first:, first:last], panel.T)
        return
    middle = first + first_half(last - first, PANEL_COLUMNS)
    beside = a[first:middle, middle:last]
    factor_columns(a, first, middle, swaps, work)
    substitute_in_columns(a[first:, first:], beside, False, True)
    subtract_product(a[middle:, middle:last], a[middle:, first:middle], beside)
    factor_columns(a, middle, last, swaps, work)


def factor_without_branches(a, swaps, order):
    rows, columns = a.shape
    for i in range(len(swaps)):
        chosen = i + place_of_largest(a[i:, i])
        swaps[i] = chosen
        for k in range(i + 1, rows):
            is_chosen = chosen == k
            own, other = order[i], order[k]
            order[i], order[k] = other if is_chosen else own, own if is_chosen else other
            for j in range(columns):
                above, below = a[i, j], a[k, j]
                a[i, j], a[k, j] = below if is_chosen else above, above if is_chosen else below
        pivot = 1.0 if a[i, i] == 0 else a[i, i]
        for k in range(i + 1, rows):
            a[k, i] = quotient(a[k, i], pivot)
            add_multiple(a[k, i + 1 :], -a[k, i], a[i, i + 1 :])


def lu(a, packed, swapped, ordered, work):
    """Both triangles in one matrix, the row that each step swapped in, and the rows' order."""
    swaps, order = swapped[0].real, ordered[0].real
    depth = len(swaps)
    copy(packed, a)
    for i in range(depth):
        swapped[0, i] = i
    if INTERLEAVED:
        for i in range(len(order)):
            ordered[0, i] = i
        factor_without_branches(packed, swaps, order)
        return
    factor_columns(packed, 0, depth, swaps, work)
    substitute_in_columns(packed, packed[:depth, depth:], False, True)
    order_after_swaps(swapped, ordered)


def order_after_swaps(swaps, order):
    height = len(order.T)
    for i in range(height):
        order[0, i] = i
    for i in range(min(len(swaps.T), height)):
        chosen = min(max(int(swaps[0, i].real), 0), height - 1)
        order[0, i], order[0, chosen] = order[0, chosen], order[0, i]
