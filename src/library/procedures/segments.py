# Positions in a mask, and consecutive segments of a row. Bounds come from data, so each is clamped.

FILLED_AT_ONCE = 8


@inline
def list_true_slowly(flags, first, positions, listed):
    count = listed
    for i in range(len(flags)):
        if flags[i] != 0 and count < len(positions):
            positions[count] = first + i
            count += 1
    return count


@inline
def list_true_without_branches(flags, first, positions, listed):
    """Of a multiple of four flags, which all need room. A false one's position is overwritten."""
    count = listed
    for i in range(0, len(flags), 4):
        second = count + flags[i]
        third = second + flags[i + 1]
        fourth = third + flags[i + 2]
        following = fourth + flags[i + 3]
        positions[count], positions[second] = first + i, first + i + 1
        positions[third], positions[fourth] = first + i + 2, first + i + 3
        count = following
    return count


def list_true(blocks, busy, tail, listed):
    """The mask is the blocks and then the tail. The places that are left over get -1."""
    positions, size = listed[0], len(blocks.T)
    count = 0
    for block in range(len(blocks)):
        if busy[block, 0] != 0:
            if count + size <= len(positions):
                count = list_true_without_branches(blocks[block], block * size, positions, count)
            else:
                count = list_true_slowly(blocks[block], block * size, positions, count)
    count = list_true_slowly(tail[0], len(blocks) * size, positions, count)
    for i in range(count, len(positions)):
        positions[i] = -1


def number_segments(ends, numbers):
    """A short segment is written past its end, which spares a branch on its length."""
    count, length = len(ends.T), len(numbers.T)
    start = 0
    for segment in range(count):
        end = min(max(ends[0, segment], start), length)
        for i in lanes(start, min(start + round_up(max(end - start, 1), FILLED_AT_ONCE), length)):
            numbers[0, i] = segment
        start = end
    for i in lanes(start, length):
        numbers[0, i] = count


@inline
def note_run(results, i, value, is_repeated, later_run, later_length, options):
    """Walking backwards leaves each run's first value and its whole length, without a branch."""
    values, runs, lengths = results
    gives_runs, gives_lengths = options
    is_same = 1 if is_repeated else 0
    run, length = later_run + (is_same - 1), later_length * is_same + 1
    values[0, max(run, 0)] = value
    if gives_runs:
        runs[0, i] = run
    if gives_lengths:
        lengths[0, max(run, 0)] = length
    return run, length


def list_runs(data, values, runs, lengths, gives_runs: Static, gives_lengths: Static):
    """Of equal elements. `runs` gets the run of each element."""
    x, results, options = dense(data[0]), (values, runs, lengths), (gives_runs, gives_lengths)
    last = len(x) - 1
    if last < 0 or len(values.T) == 0:
        return
    run, length = note_run(results, last, x[last], False, len(values.T), 0, options)
    whole = last // 4 * 4
    for i in range(last - 1, whole - 1, -1):
        run, length = note_run(results, i, x[i], x[i] == x[i + 1], run, length, options)
    for done in range(0, whole, 4):
        i = whole - 4 - done
        x0, x1, x2, x3, x4 = x[i], x[i + 1], x[i + 2], x[i + 3], x[i + 4]
        run, length = note_run(results, i + 3, x3, x3 == x4, run, length, options)
        run, length = note_run(results, i + 2, x2, x2 == x3, run, length, options)
        run, length = note_run(results, i + 1, x1, x1 == x2, run, length, options)
        run, length = note_run(results, i, x0, x0 == x1, run, length, options)


@inline
def product_of(x, initial):
    total = initial
    for i in range(len(x)):
        total *= x[i]
    return total


@inline
def sum_of(x, initial):
    total = initial
    for i in lanes(0, len(x), 2):
        total += x[i]
    return total


@inline
def extreme_of(x, initial, is_max):
    total, faults = initial, 0.0
    for i in lanes(0, len(x), 2):
        total = max(total, x[i]) if is_max else min(total, x[i])
        faults += 0.0 if x[i] == x[i] else x[i]
    return total if faults == 0 else faults


def reduce_segments(initial, bounds, data, totals, adds: Static, is_max: Static, is_min: Static):
    """Without any of the options, it multiplies."""
    row = dense(data[0])
    for first, last in threads(len(totals.T), len(row) // 4 + 16 * len(totals.T)):
        for segment in range(first, last):
            start = min(max(bounds[0, segment], 0), len(row))
            x = row[start : min(max(bounds[0, segment + 1], start), len(row))]
            if adds:
                totals[0, segment] = sum_of(x, initial[0, 0])
            elif is_max or is_min:
                totals[0, segment] = extreme_of(x, initial[0, 0], is_max)
            else:
                totals[0, segment] = product_of(x, initial[0, 0])
