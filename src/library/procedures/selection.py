# Quickselect: where the element of some rank in a row's sorted order stands. The row may hold reals
# or integers. NaN comes last.


@inline
def move_to_front(x, i, value, boundary, pivot, takes_equal):
    x[i] = x[boundary]
    x[boundary] = value
    return boundary + (1 if (value <= pivot if takes_equal else value < pivot) else 0)


def partition(x, pivot, takes_equal: Static):
    """Lomuto's method without branches. Gives the number of elements that it put in front."""
    boundary, whole = 0, len(x) // 4 * 4
    for i in range(0, whole, 4):
        x0, x1, x2, x3 = x[i], x[i + 1], x[i + 2], x[i + 3]
        boundary = move_to_front(x, i, x0, boundary, pivot, takes_equal)
        boundary = move_to_front(x, i + 1, x1, boundary, pivot, takes_equal)
        boundary = move_to_front(x, i + 2, x2, boundary, pivot, takes_equal)
        boundary = move_to_front(x, i + 3, x3, boundary, pivot, takes_equal)
    for i in range(whole, len(x)):
        boundary = move_to_front(x, i, x[i], boundary, pivot, takes_equal)
    return boundary


@inline
def pivot_of(x, step):
    """The median of one element from each third, at places that follow no usual pattern of data."""
    third = len(x) // 3
    place = third * ((step + 1) * 40503 % 65536) // 65536
    a, b, c = x[place], x[2 * third - place - min(third, 1)], x[2 * third + place]
    return max(min(a, b), min(max(a, b), c))


def gather_equals(x, rank):
    """Moves the numbers that equal the one of that rank to their sorted places, and gives the
    bounds of those."""
    low, high = 0, len(x)
    for step in range(len(x)):
        pivot = pivot_of(x[low:high], step)
        middle = low + partition(x[low:high], pivot, False)
        if middle == low:
            middle += partition(x[low:high], pivot, True)
            if rank < middle:
                high = middle
                break
        low, high = low if rank < middle else middle, middle if rank < middle else high
    return low, high


@inline
def comes_after(a, b):
    return a > b or (a != a and b == b)


@inline
def exchange(x, order, i, j):
    x[i], x[j] = x[j], x[i]
    order[i], order[j] = order[j], order[i]


@inline
def sort_pair(x, order, i, j):
    if comes_after(x[i], x[j]):
        exchange(x, order, i, j)


def select_as_sedgewick(x, order, rank):
    """PyTorch's kthvalue names the one of several equal elements that these exchanges leave at the
    rank."""
    low, high = 0, len(x) - 1
    for _ in range(len(x)):
        if high <= low + 1:
            break
        exchange(x, order, (low + high) // 2, low + 1)
        sort_pair(x, order, low + 1, high)
        sort_pair(x, order, low, high)
        sort_pair(x, order, low + 1, low)
        pivot, up, down = x[low], low + 1, high
        for _ in range(len(x)):
            for _ in range(high - up):
                up += 1
                if not comes_after(pivot, x[up]):
                    break
            for _ in range(down - low):
                down -= 1
                if not comes_after(x[down], pivot):
                    break
            if down < up:
                break
            exchange(x, order, up, down)
        exchange(x, order, low, down)
        low, high = up if down <= rank else low, down - 1 if down >= rank else high
    if high == low + 1:
        sort_pair(x, order, low, high)


def select_rank(ranks, data, chosen, work, ordered, is_stable: Static):
    """If it is stable, equal elements keep their order, and `ordered` may be empty."""
    row, x = dense(data[0]), work[0]
    rank = min(max(ranks[0, 0], 0), len(row) - 1)
    chosen[0, 0] = 0
    if rank < 0:
        return
    count = 0
    for i in range(len(row)):
        if row[i] == row[i]:
            x[count] = row[i]
            count += 1
    is_number = rank < count
    low, high = count, len(row)
    if is_number:
        low, high = gather_equals(x[:count], rank)
    if not is_stable and high - low > 1:
        for i in range(len(row)):
            x[i], ordered[0, i] = row[i], i
        select_as_sedgewick(x, ordered[0], rank)
        chosen[0, 0] = ordered[0, rank]
        return
    value = x[rank] if is_number else row[0]
    for i in range(len(row)):
        low += 1 if (row[i] == value if is_number else row[i] != row[i]) else 0
        if low > rank:
            chosen[0, 0] = i
            break
