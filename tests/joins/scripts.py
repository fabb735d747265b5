"""Functions in which data decides a number's kind, or whether a gradient exists.

Each takes three floats. One whose name starts with `checked_` may leave some path to the
interpreter, and fail a check there as an object. The others are native on every path.
"""

import math

import torch


def sum_of_positives(x):
    total = 0
    for value in x[x > 0]:
        total += value.item()
    return total, x * total, total / 2, -total, total == 0


def scale_of_floats(x):
    scale = 1 if x[0] > 0 else 0.5
    return x * scale, x - scale, x.abs() ** scale, x.clamp(max=scale), math.sqrt(scale)


def scale_of_long_ints(x):
    scale = 1 if x[0] > 0 else 1e-3
    return ((x.long() + 1700000001) * scale).long()


def scale_of_a_mask(x):
    weight = 2 if x[0] > 0 else 0.5
    return (x > -2) * weight + x


def threshold_of_long_ints(x):
    limit = 2**40 + 1 if x[0] > 0 else 0.5
    return x.long().abs() + (2**40 - 1) > limit


def digits_survive_arithmetic(x):
    number = 2**60 + 1 if x[0] > 0 else 2.5
    return int(number + 2), number % 2, number // 2**10 > 0, number == 2**60, int(abs(number))


def digits_survive_a_loop(x):
    number = 2**55 + 1
    for value in x[x != 0]:
        number = number + 2 if value > 0 else number * 0.5
    return int(number), torch.tensor([number], dtype=torch.int64)


def kind_is_asked(x):
    number = True if x[0] > 0 else 2 if x[1] > 0 else 3.5
    return isinstance(number, float), isinstance(number, bool), number is True, number + 1


def bool_meets_int(x):
    flag = True if x[0] > 0 else 2
    return flag, flag & True, x * flag, ((x > 1) + flag).float()


def int_is_needed_on_its_path_only(x):
    is_positive = bool(x[0] > 0)
    position = 1 if is_positive else 0.5
    if is_positive:
        return x[position] + [1.0, 2.0][position] + x.repeat(position).sum()
    return x[0] * position


def extremes_keep_their_kind(x):
    clipped = max(0, x[0].item())
    return clipped, min(clipped, 1), torch.tensor([clipped, max(0, x[1].item()), 0.5])


def list_mixes_kinds(x):
    best = 0
    history = []
    for value in x.repeat(200):
        best = max(best, value.item())
        history.append(best)
    picked = history[int(x.argmax())]
    return torch.tensor(history, dtype=torch.float64), picked, [1, 2.5, 3][int(x.argmax())]


def kind_lies_in_an_object(x):
    totals = {"loss": 0}
    if x[0] > 0:
        totals["loss"] += x[1].item()
    return (x.long() * totals["loss"]).double(), totals["loss"]


def rule_takes_the_number(x):
    x = x.detach().requires_grad_()
    power = 2 if x[0] > 0 else 1.5
    y = torch.nn.functional.leaky_relu(x, power) + torch.lerp(x, x * x, power) + x.norm(power)
    return torch.autograd.grad(y.sum(), x)[0]


def checked_dtype_of_a_total(x):
    total = 0
    for value in x[x > 0]:
        total += value.item()
    return torch.tensor(total)


def checked_dtype_of_a_list(x):
    return torch.tensor([max(0, value.item()) for value in x.repeat(200)])


def checked_write_happens_once(x):
    x += 1
    return torch.full([2], 1 if x[0] > 1 else 0.5), x * 1


def checked_digits_of_a_result(x):
    return 2**60 + 1 if x[0] > 0 else 2.5


def size_without_bound_leaves_a_branch(x):
    return x.repeat(int(x[1] * 2), 2) if x[1] > 0 else x[None]


def leaves(x):
    return x.detach().requires_grad_(), (x * 2).detach().requires_grad_()


def output_requires_a_gradient(x):
    a, _ = leaves(x)
    y = a * 2 if x[0] > 0 else x * 3
    total = torch.zeros(())
    for i in (x < 0).nonzero():
        total = total + a[i].sum()
    return y.requires_grad, (y + 1).requires_grad, (y + a).requires_grad, total.requires_grad


def unused_input_is_an_error(x):
    a, b = leaves(x)
    y = a * b if x[0] > 0 else b * 3
    return torch.autograd.grad(y.sum(), a)[0]


def loop_without_trips_is_an_error(x):
    a, _ = leaves(x)
    total = torch.zeros(())
    for i in range(int((x > 0).sum())):
        total = total + a[i]
    total.backward()
    return a.grad


def unused_input_gets_none(x):
    a, b = leaves(x)
    y = a * b if x[0] > 0 else b * 3
    first, second = torch.autograd.grad(y.sum(), [a, b], allow_unused=True)
    return x - 1 if first is None else first, second


def unused_input_gets_zeros(x):
    a, b = leaves(x)
    y = a * b if x[0] > 0 else b * 3
    jacobian = torch.autograd.functional.jacobian(lambda z: z * z if x[0] > 0 else x * 1, x)
    return torch.autograd.grad(y.sum(), a, materialize_grads=True)[0], jacobian


def only_reached_leaves_decay(x):
    a, b = leaves(x)
    for _ in range(40):
        a.grad = b.grad = None
        (a * a if x[0] > 0 else b * b).sum().backward()
        with torch.no_grad():
            for leaf in (a, b):
                if leaf.grad is not None:
                    leaf -= 0.01 * (leaf.grad + leaf)
    return a.detach(), b.detach()


def gradients_add_up_where_they_exist(x):
    a, b = leaves(x)
    for i in range(2):
        (a * b if x[i] > 0 else b * b).sum().backward()
    return x * 0 - 1 if a.grad is None else a.grad, b.grad


def leaf_is_made_on_one_path(x):
    a, _ = leaves(x)
    y = a * 2 if x[0] > 0 else x * 3
    y.requires_grad_()
    return torch.autograd.grad((y * y).sum(), y)[0], y.requires_grad


def list_index_reaches_one_item(x):
    a, b = leaves(x)
    y = [a, b, a * 2][int(x.argmax())]
    first, second = torch.autograd.grad((y * y).sum(), [a, b], allow_unused=True)
    return x if first is None else first, x if second is None else second


def index_between_arguments(x, a, b):
    return ([a, b, x][int(x.argmax())] ** 3,)


def branch_without_bound(x, a, b):
    y = (a * b).repeat(int(x[1] * 2)) if x[1] > 0 else a
    return (y**3,)


def branch_between_arguments(x, a, b):
    y = a * a * a if x[0] > 0 else x * 3
    total = torch.zeros(())
    for i in range(3):
        if x[i] < 0:
            total = total + b[i] ** 3
    for value in x[x > 2]:
        total = total + value * a[0].exp()
    return y, total
