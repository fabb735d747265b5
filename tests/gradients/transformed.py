"""Functions that use torch.func, or have loops to differentiate. test_transforms.py calls each with
`x` of f64[n, 3] and `w` of f64[3, 3]."""

import torch
import torch.nn.functional as F
from torch.func import grad, hessian, jacfwd, jacrev, jvp, vjp, vmap


def network(v, w):
    return torch.softmax(w @ torch.sigmoid(v @ w), 0) * v.amax()


def steps(v, w):
    for i in range(40):
        v = torch.sin(v @ w) + 0.01 * i * v
    return v


def jacobians_agree(x, w):
    both = jacfwd(network, (0, 1))(x[0], w)
    return vmap(jacfwd(network), (0, None))(x, w), both, vmap(jacrev(network, 1), (0, None))(x, w)


def hessians_in_every_order(x, w):
    def cost(v):
        return F.gelu(v @ w).prod()

    return vmap(hessian(cost))(x), jacrev(jacfwd(cost))(x[0]), jacfwd(jacfwd(cost))(x[0])


def hessians_of_a_wide_network(x, w):
    first = (torch.arange(3.0 * 96).double().reshape(3, 96)).sin()
    second = (torch.arange(96.0 * 96).double().reshape(96, 96)).cos() * w[0, 0] / 4

    def cost(v, shift):
        hidden = torch.sigmoid(torch.tanh(v @ first + shift) @ second)
        return (hidden * hidden).sum() * v[0]

    return vmap(hessian(cost, (0, 1)), (0, None))(x, w[1, 1])


def many_tiny_systems(x, w):
    def orbit(v):
        turn = torch.outer(v, w[0]) + w
        for _ in range(20):
            v = torch.sigmoid(torch.stack([v[1] * v[2], v[0], v.sum()]) @ turn)
            v = v + F.pad(v[v.argsort()][:2], (1, 0)).cumsum(0)
        return v

    return vmap(jacfwd(orbit))(torch.cat([x, x.cos()]).repeat(8, 1))


def keywords_are_not_mapped(x, w):
    def loss(v, weights, power=1, **others):
        return (v @ weights).sin().pow(power).sum() + len(others) + others.get("shift", 0)

    each = vmap(grad(loss))(x, weights=w, power=2)
    return each, vmap(vmap(loss))(x[None], weights=w, **{"shift": w[0, 0]}, arguments=None)


def jacobians_of_a_batch(x, w):
    def batch(rows):
        return vmap(network, (0, None))(rows, w)

    return jacfwd(batch)(x), jacrev(batch)(x)


def jacobians_through_a_loop(x, w):
    return vmap(jacfwd(steps), (0, None))(x, w), jacrev(steps, 1)(x[0], w)


def hessian_through_a_loop(x, w):
    return hessian(lambda v: steps(v, w).sum())(x[0]), jvp(steps, (x, w), (x.cos(), w * w))


def nested_batches_and_trees(x, w):
    def pair(a, b):
        return {"distance": (a["row"] - b).norm() * a["scale"], "both": (torch.cat([a["row"], b]),)}

    inner = vmap(pair, ({"row": None, "scale": None}, 1))
    outer = vmap(inner, ({"row": 0, "scale": None}, None), {"distance": 1, "both": 0})
    found = outer({"row": x, "scale": w[0, 0]}, w)
    return found["distance"], found["both"]


def gradients_by_a_dict(x, w):
    def loss(weights, v):
        return (torch.tanh(v @ weights["matrix"]) + weights["bias"]).logsumexp(0)

    found = vmap(grad(loss), (None, 0))({"matrix": w, "bias": w[0]}, x)
    return found["matrix"], found["bias"], vjp(network, x[0], w)[1](w[1])


def rows_index_and_sort(x, w):
    def row(v):
        order = v.argsort()
        added = v.index_add(0, order // 2, v * v)
        return (
            w[order].cumsum(1) * added,
            F.pad(v, (1, 2)).unfold(0, 2, 2),
            w[v.argmax()],
            v.flip(0),
        )

    return vmap(row)(x)


def convolutions_of_rows(x, w):
    def row(v):
        image = torch.outer(v, w.flatten()).sin()[None]
        filters = torch.stack([w, w * v])
        shared = F.conv1d(w.repeat(1, 2)[None], filters, padding=1)
        grouped = F.conv1d(image, (w * v)[:, None], groups=3)
        return F.conv1d(image, filters, stride=2), F.conv1d(image, w[None]), shared, grouped

    return vmap(row)(x)


def rows_solve_one_system(x, w):
    def row(v):
        return torch.linalg.solve(w @ w.T + torch.eye(3), v) + torch.linalg.det(w + v)

    return vmap(row)(x), jacfwd(lambda v: torch.linalg.inv(w + v))(x[0])


def complex_rows(x, w):
    spectra = vmap(lambda v: torch.fft.fft(v @ w))(x)
    return spectra.abs(), jacfwd(lambda v: torch.fft.fft(v).real)(x[0])


def paths_differ_by_row(x, w):
    def row(v):
        v = (v @ w).sqrt() if (v @ w).min() > 0 else v * 2
        while v.abs().sum() < 20:
            v = v * 1.5
        start = int(v.argmin()) // 2
        part = v[start : start + 2].clone()
        part[(start - 1) % 2] = v[-start]
        return part, v[v > 0].sum()

    return vmap(row)(x), vmap(lambda v: w[int(v.argmax())] * v)(x)


def effects_differ_by_row(x, w):
    seen = []
    copy = x.clone()

    def row(v):
        seen.append(v.sum())
        return v.mul_(w[0, 0].detach()) * len(seen)

    return vmap(row)(copy), copy


def tangent_of_a_branch(x, w):
    def branching(v):
        total = torch.zeros(3, dtype=v.dtype)
        while total.abs().sum() < 30:
            total = total + (v.exp() if total.sum() > 4 else w[0].abs() + 1)
        return total

    return jacfwd(branching)(x[0])


def buffer_is_written_by_rows(x, w):
    rows = x.repeat(10, 1)
    states = torch.zeros_like(rows)
    for i in range(2, len(rows)):
        states[i] = torch.tanh(states[i - 1].clone() @ w + states[i - 2].clone() * rows[i])
    return states


def buffer_is_read_whole(x, w):
    rows = x.repeat(10, 1)
    states = rows.clone()
    for i in range(1, len(rows)):
        past = states[:i].clone()
        states[i] = torch.softmax(past @ rows[i], 0) @ past @ w
        states[int(rows[i].argmax())] *= 0.5
    return states


def buffer_is_written_in_branches(x, w):
    rows = x.repeat(10, 1)
    states = torch.zeros_like(rows)
    for i in range(1, len(rows)):
        row = rows[i]
        if states[i - 1].sum() < rows[i, 0]:
            states[i] = torch.tanh(states[i - 1].clone() @ w + row)
        elif rows[i, 1] > 0:
            states[i] = states[i - 1].clone().sin() * rows[i]
        if rows[i, 2] > 0:
            states[i, 0] = states[i, 1].clone() * states[i - 1, 2].clone()
    return states


def buffer_is_read_whole_and_appended_to(x, w):
    rows = x.repeat(10, 1)
    kept = rows.clone()
    count = 0
    for i in range(len(rows)):
        found = torch.softmax(kept.clone() @ rows[i], 0) @ kept.clone()
        if found.sum() > rows[i].sum():
            if rows[i, 0] < 0.5:
                kept[count] = found @ w
                count += 1
        else:
            kept = kept.index_add(0, rows[i].argsort(), w * found / 9)
    return kept


def second_order_through_branches(x, w):
    def total(v):
        written = buffer_is_written_in_branches(v, w)
        return (written * buffer_is_read_whole_and_appended_to(v, w)).sum()

    return grad(total)(x)


def buffer_is_scattered_into(x, w):
    table = x.repeat(20, 1).flatten()
    for i in range(40):
        places = torch.tensor([1, 5, 5]) + i
        table = table.index_add(0, places, (table[places + 2] @ w).sin() * table.mean())
    return table


def table_is_filled_by_two_loops(x, w):
    rows = x.repeat(5, 7)
    table = rows.clone()
    for i in range(1, len(rows)):
        for j in range(1, 21):
            table[i, j] = torch.sin(table[i - 1, j].clone() * w[0, 0] + table[i, j - 1].clone())
    return table


def recurrent_cell_with_projections(x, w):
    rows = x.repeat(10, 4)[:, None].expand(-1, 2, -1)
    matrix = w.repeat(4, 4).sin() / 3
    state = rows[0]
    outputs = []
    for i in range(len(rows)):
        gate = torch.sigmoid(rows[i] @ matrix + state @ matrix.T)
        state = gate * state + (1 - gate) * torch.tanh(state @ matrix + matrix[0])
        outputs.append(state @ matrix.cos())
    return torch.stack(outputs)


def gradient_of_a_cell(x, w):
    return grad(lambda v, u: recurrent_cell_with_projections(v, u).sin().sum(), (0, 1))(x, w)


def second_order_through_a_buffer(x, w):
    def total(v):
        return buffer_is_written_by_rows(v, w).square().sum()

    return grad(lambda v: grad(total)(v).square().sum())(x), jvp(grad(total), (x,), (x.cos(),))
