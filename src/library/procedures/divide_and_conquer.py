# The eigenvectors of a tridiagonal matrix and the singular vectors of a bidiagonal one, by divide
# and conquer, as Cuppen and then Gu and Eisenstat gave it. Vectors are rows.
#
# Once its halves are solved, a matrix is `diag(d) + outer(z, z)`; or, if it is bidiagonal, its
# product with itself is that, with `d` squared. The new values are the roots of the secular
# equation `1 + sum(z**2 / (d - x)) = 0`, and the new vectors are products with the old.

LEAF_SIDE = 16
MOST_ITERATIONS = 100

# The rows of the table in which a merge keeps its vectors.
WEIGHTS = 0
ORDER = 1
REACH = 2  # -1 for a vector that is zero in the second half, 1 in the first, and otherwise 0
PLACES = 3
POLES = 4
SORTED_POLES = 5
KEPT_WEIGHTS = 6
EXACT_WEIGHTS = 7
SHRINKS = 8
BANDS = 9  # two rows, which hold the matrix

DEFLATED = 2


def sort_order(order, keys):
    """The places of the keys, from the least to the greatest. NaN would have no place, so it
    becomes infinite."""
    for j in lanes(len(keys)):
        keys[j] = min(INFINITY, keys[j])
    for i in range(len(keys)):
        key, rank = keys[i], 0.0
        for j in lanes(0, len(keys), 2):
            rank += 1.0 if keys[j] < key or (keys[j] == key and float(j) < i) else 0.0
        order[int(rank)] = i


@inline
def pole_gap(pole, origin, is_singular):
    return (pole - origin) * (pole + origin) if is_singular else pole - origin


@inline
def next_offset(constant, near, far):
    """The root in (0, 1) of `constant - near / x + far / (1 - x)`."""
    middle = constant + near + far
    root = sqrt(squared(constant - near + far) + 4 * near * far)
    return 2 * near / (middle + root) if middle > 0 else (middle - root) / (2 * constant)


def find_root(gaps, poles, weights, below, above, width, is_singular: Static):
    """The root within `width` of the pole `below`, which is the last if it equals `above`. It is
    found as an offset from the nearer pole, so that `gaps` gets the distance of each pole from it
    with all its digits. Each step fits one pole to the terms on either side."""
    origin, direction = below, 1.0
    offset, low, high = width / 2, 0.0, width
    for iteration in range(MOST_ITERATIONS):
        shift = direction * offset
        total, size, left, right = 1.0, 1.0, 0.0, 0.0
        for j in lanes(len(poles)):
            inverse = 1 / (pole_gap(poles[j], origin, is_singular) - shift)
            term = weights[j] * weights[j] * inverse
            slope = term * (offset * inverse)
            total, size = total + term, size + abs(term)
            left, right = left + (slope if term < 0 else 0.0), right + (0.0 if term < 0 else slope)
        is_root = not abs(total) > 2 * EPSILON * (size + left + right)
        if iteration == 0 and total < 0 and above != below and not is_root:
            origin, direction = above, -1.0
        value = direction * total
        low, high = offset if value < 0 else low, high if value < 0 else offset
        if is_root or high - low <= 2 * EPSILON * high:
            break
        near, far = left if direction > 0 else right, right if direction > 0 else left
        far = far / offset * (width - offset)
        fraction = next_offset(
            value + near - far, near * offset / width, far * (1 - offset / width)
        )
        guess = fraction * width
        if abs(guess - offset) <= EPSILON * offset:
            break
        offset = guess if low < guess < high else sqrt(low) * sqrt(high) if low > 0 else high / 8
    for j in lanes(len(poles)):
        gaps[j] = pole_gap(poles[j], origin, is_singular) - direction * offset
    return (
        sqrt(origin * origin + direction * offset) if is_singular else origin + direction * offset
    )


def normalize(x):
    """Gives the factor."""
    shrink = 1 / unit_of(largest_magnitude(x))
    squares = 0.0
    for j in lanes(0, len(x), 2):
        squares += squared(x[j] * shrink)
    factor = shrink / sqrt(squares)
    for j in lanes(len(x)):
        x[j] *= factor
    return factor


def solve_secular_equation(roots, mixes, table, is_singular: Static):
    """Each row of `mixes` becomes a vector. It is that of the weights for which the roots are
    exact, which keeps the vectors orthogonal however close the roots are."""
    count = len(roots)
    poles, rising = table[POLES, :count], table[SORTED_POLES]
    weights, exact = table[KEPT_WEIGHTS, :count], table[EXACT_WEIGHTS]
    reach = dot(weights, weights)
    for first, last in threads(count, count * count * 2):
        for i in range(first, last):
            below, above = rising[i], rising[min(i + 1, count - 1)]
            width = pole_gap(above, below, is_singular) if i + 1 < count else 2 * reach
            roots[i] = find_root(mixes[i], poles, weights, below, above, width, is_singular)
    for first, last in threads(count, count * count // 2):
        fill_row(exact[first:last], 1.0)
        for i in range(count):
            for j in lanes(first, last):
                gap = pole_gap(poles[j], rising[i], is_singular)
                exact[j] *= mixes[i, j] / (1.0 if gap == 0 else gap)
        for j in lanes(first, last):
            exact[j] = with_sign(sqrt(abs(exact[j])), weights[j])
    for first, last in threads(count, count * count // 2):
        for i in range(first, last):
            for j in lanes(count):
                mixes[i, j] = exact[j] / mixes[i, j]
            table[SHRINKS, i] = normalize(mixes[i])


def deflate(d, u, v, half, table, tolerance, is_singular: Static):
    """Marks the vectors that need no change: those of no weight, and one of two with equal values,
    after a rotation has given its weight to the other."""
    weights, order, reach = table[WEIGHTS, : len(d)], table[ORDER], table[REACH]
    lightest = tolerance if is_singular else tolerance / sqrt(dot(weights, weights))
    sort_order(order, d)
    earlier = -1
    for rank in range(len(d)):
        i = int(order[rank])
        if is_singular and i == half:
            weights[i] = tolerance if abs(weights[i]) < tolerance else weights[i]
        elif not abs(weights[i]) > lightest:
            reach[i] = DEFLATED
        else:
            if earlier >= 0:
                cosine, sine, length = make_rotation(weights[i], weights[earlier])
                gap = d[i] - d[earlier]
                if abs(gap if is_singular else gap * cosine * sine) <= tolerance:
                    rotate(v[i], v[earlier], cosine, sine)
                    if is_singular:
                        rotate(u[i], u[earlier], cosine, sine)
                    else:
                        d[i], d[earlier] = d[i] - gap * sine * sine, d[earlier] + gap * sine * sine
                    reach[i] = reach[i] if reach[i] == reach[earlier] else 0.0
                    weights[i], reach[earlier] = length, DEFLATED
            earlier = i


def mix_vectors(vectors, mixes, places, split, firsts, seconds, spare):
    """The first `firsts` of the old vectors are zero from column `split` on, and those from
    `seconds` on are zero before it. Deflated ones move to the end."""
    count = len(mixes)
    old = matrix(spare, len(places), len(vectors.T))
    for i in range(len(places)):
        copy_row(old[int(places[i])], vectors[i])
    set_product(vectors[:count, :split], mixes[:, :seconds], old[:seconds, :split])
    set_product(vectors[:count, split:], mixes[:, firsts:], old[firsts:count, split:])
    copy_block(vectors[count : len(places)], old[count:])


def merge(d, u, v, half, size, table, spare, work, is_singular: Static):
    """The weights are ready. `size` is that of the coupling between the halves."""
    side = len(d)
    weights, order, reach, places = table[WEIGHTS], table[ORDER], table[REACH], table[PLACES, :side]
    largest = max(largest_magnitude(d), size)
    unit = unit_of(largest)
    weight_unit = unit if is_singular else sqrt(unit)
    for i in lanes(side):
        d[i], weights[i] = d[i] / unit, weights[i] / weight_unit
    tolerance = 2 * EPSILON * max(largest / unit, 1.0)
    if is_singular:
        d[half] = -1.0  # for now, so that it sorts before any other zero
    deflate(d, u, v, half, table, tolerance, is_singular)
    count, firsts, seconds = 0, 0, 0
    for rank in range(side):
        i = int(order[rank])
        if reach[i] != DEFLATED:
            if is_singular:
                d[i] = 0.0 if i == half else max(d[i], tolerance / 2)
            table[SORTED_POLES, count] = d[i]
            count += 1
            firsts += 1 if reach[i] < 0 else 0
            seconds += 1 if reach[i] <= 0 else 0
    first, both, second, deflated = 0, firsts, seconds, count
    for i in range(side):
        kind = reach[i]
        place = first if kind < 0 else both if kind == 0 else second if kind == 1 else deflated
        first, both = first + (1 if kind < 0 else 0), both + (1 if kind == 0 else 0)
        second, deflated = second + (1 if kind == 1 else 0), deflated + (1 if kind > 1 else 0)
        places[i], table[POLES, place], table[KEPT_WEIGHTS, place] = place, d[i], weights[i]
    copy_row(d, table[POLES])
    mixes = matrix(work, count, count)
    solve_secular_equation(d[:count], mixes, table, is_singular)
    split = half + 1 if is_singular else half
    mix_vectors(v, mixes, places, split, firsts, seconds, spare)
    if is_singular:
        for top, bottom in threads(count, count * count // 2):
            for i in range(top, bottom):
                for j in lanes(count):
                    mixes[i, j] *= table[POLES, j]
                mixes[i, int(places[half])] = -table[SHRINKS, i]
                normalize(mixes[i])
        mix_vectors(u, mixes, places, split, firsts, seconds, spare)
    for i in lanes(side):
        d[i] *= unit if largest > 0 else 0.0


def divide_tridiagonal(d, e, z, table, spare, work):
    """`z` starts as an identity."""
    side = len(d)
    if side <= LEAF_SIDE:
        diagonalize_tridiagonal(d, e, z)
        return
    half = side // 2
    coupling = e[half - 1]
    d[half - 1] -= abs(coupling)
    d[half] -= abs(coupling)
    divide_tridiagonal(d[:half], e, z[:half, :half], table, spare, work)
    divide_tridiagonal(d[half:], e[half:], z[half:, half:], table, spare, work)
    root = sqrt(abs(coupling))
    for i in range(side):
        weight = root * z[i, half - 1] if i < half else with_sign(root, coupling) * z[i, half]
        table[WEIGHTS, i], table[REACH, i] = weight, -1.0 if i < half else 1.0
    merge(d, z, z, half, 2 * abs(coupling), table, spare, work, False)


def clear_last_column(d, e, v):
    side = len(d)
    outside = e[side - 1]
    for i in range(side - 1, -1, -1):
        cosine, sine, d[i] = make_rotation(d[i], outside)
        rotate(v[i], v[side], cosine, sine)
        if i > 0:
            outside, e[i - 1] = -sine * e[i - 1], cosine * e[i - 1]


def divide_bidiagonal(d, e, u, v, table, spare, work):
    """If `v` has one more row than `u`, the matrix has one more column than rows, and that row of
    `v` becomes its null vector."""
    side = len(d)
    is_wide = len(v) > side
    if side <= LEAF_SIDE:
        if is_wide:
            clear_last_column(d, e, v)
        diagonalize_bidiagonal(d, e, u, v)
        return
    half = side // 2
    rest = half + 1
    own, beside = d[half], e[half]
    divide_bidiagonal(d[:half], e, u[:half, :half], v[:rest, :rest], table, spare, work)
    divide_bidiagonal(d[rest:], e[rest:], u[rest:, rest:], v[rest:, rest:], table, spare, work)
    for i in range(side):
        weight = own * v[i, half] if i < rest else beside * v[i, rest]
        table[WEIGHTS, i], table[REACH, i] = weight, -1.0 if i < rest else 1.0
    if is_wide:
        cosine, sine, length = make_rotation(table[WEIGHTS, half], beside * v[side, rest])
        rotate(v[half], v[side], cosine, sine)
        table[WEIGHTS, half], table[REACH, half] = length, 0.0
    d[half] = 0.0
    merge(d, u, v, half, max(abs(own), abs(beside)), table, spare, work, True)


def take_in_order(to, source, order, falls):
    for i in range(len(to)):
        copy_row(to[i], source[int(order[len(to) - 1 - i if falls else i])])


def finish_values(values, table, falls):
    side = len(values)
    sort_order(table[ORDER], table[BANDS])
    for i in range(side):
        values[side - 1 - i if falls else i] = table[BANDS, int(table[ORDER, i])]


def tridiagonal_values(bands, values, table):
    copy_block(table[BANDS : BANDS + 2], bands)
    diagonalize_tridiagonal(table[BANDS], table[BANDS + 1], matrix(table[0], len(bands.T), 0))
    finish_values(values[0], table, False)


def tridiagonal_eigensystem(bands, values, vectors, table, z, work):
    copy_block(table[BANDS : BANDS + 2], bands)
    set_identity(z)
    divide_tridiagonal(table[BANDS], table[BANDS + 1], z, table, vectors[0], work[0])
    finish_values(values[0], table, False)
    take_in_order(vectors, z, table[ORDER], False)


def bidiagonal_values(bands, values, table):
    copy_block(table[BANDS : BANDS + 2], bands)
    nothing = matrix(table[0], len(bands.T), 0)
    diagonalize_bidiagonal(table[BANDS], table[BANDS + 1], nothing, nothing)
    finish_values(values[0], table, True)


def bidiagonal_singular_system(bands, left, values, right, table, u, v):
    copy_block(table[BANDS : BANDS + 2], bands)
    set_identity(u)
    set_identity(v)
    divide_bidiagonal(table[BANDS], table[BANDS + 1], u, v, table, left[0], right[0])
    finish_values(values[0], table, True)
    take_in_order(left, u, table[ORDER], True)
    take_in_order(right, v, table[ORDER], True)
