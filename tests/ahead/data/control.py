"""Branches and loops that an object file can hold only by its last remedies. Each takes f32[n]."""

import math

import torch


def omits_huge_tensors(x):
    y = x[torch.repeat_interleave((x > 0).long() * 2)]
    parts = math.ceil(y.numel() / 8000)
    if parts <= 1:
        return y.sum()
    return torch.stack([piece.sum() for piece in y.chunk(parts)]).sum()


def omits_a_warning(x):
    x = x.clone()
    if x.min() < -100:
        x += 1
        print("out of range")
    return x * 2


def omits_another_rank(x):
    if len(x) == 3:
        return x.sum()
    return x + 1


def joins_after_a_reason(x):
    reason = ""
    if x.dim() == 1:
        if x[0] > 0:
            reason = "positive"
    y = x.sum() if reason else x[None]
    return (y * x).reshape(-1), len(reason)


def joins_in_a_loop(x):
    total = x * 0
    for value in x:
        weight = None if value > 0 else x.abs()
        total += x if weight is None else weight * value
    return total


def filters_unbounded(x):
    shifts = torch.arange(int(x[0].abs() * 7) + 2)
    if x[0] > 0:
        shifts = shifts[shifts % 3 == 0]
    return shifts


def repeats_in_a_branch(x):
    y = x[None]
    if x[0] > 0:
        y = x.repeat(int(x[0] * 3), 2)
        if x[1] > 0:
            y = y.repeat(1, int(x[1] * 2))
    return y


def doubles_in_a_loop(x):
    y = x.abs()
    while y.sum() < 500:
        y = torch.cat([y, y + 1])
    return y


def collects_without_bound(x):
    steps = []
    y = x[:1]
    while y.sum() < 150:
        steps.append(y[-1] * x)
        y = torch.cat([y, torch.full([1], 0.5)])
    return torch.stack(steps), y


def planned_by_a_limit(x):
    values = [x[0]]
    while len(values) < len(x):
        values.append(values[-1] + x[len(values)])
        if values[-1] > 4:
            break
    return torch.stack(values)


def planned_by_shrinking(x):
    firsts = []
    while len(x) > 0:
        firsts.append(x[0])
        x = x[1:][x[1:] < x[0]]
    return torch.stack(firsts)


def counts_by_key(x):
    counts = {7: 0.5}
    for value in x:
        key = int(value * 2)
        counts[key] = counts.get(key, 0) + 1
    weighted = 0.0
    for key, count in counts.items():
        weighted = weighted / 2 + key * count
    return torch.tensor(list(counts), dtype=torch.long), weighted, 1 in counts, counts[7]


def refused_main_path(x):
    if len(x) == 0:
        return x
    print(x)
    return x


def refused_after_a_filter(x):
    y = x[x > 0]
    if len(y) == 0:
        return y
    print(y)
    return y


def planned_unbound_rows(x):
    rows = x.unbind(0)
    return torch.stack([a * b for a, b in zip(rows[1:], rows)]) + sum(x.tolist())


def refused_first_iteration(x):
    for i in range(len(x)):
        if i == 0:
            print(x)
        x = x + 1
    return x


def refused_rest_of_a_loop(x):
    for value in x:
        if value > 0:
            break
        print(value)
    return x


def refused_rank_from_data(x):
    return x if x[0] > 0 else x.sum()


def refused_table_as_result(x):
    return {int(x[0]): 1, int(x[1]): 2}
