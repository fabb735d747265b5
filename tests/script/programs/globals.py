# ruff: noqa
"""The checks run in this order on one module, and some see what earlier ones left."""

import enum
import functools
import warnings
import torch
from dataclasses import dataclass, field
from torch import Tensor, nn

CONFIG = {"scale": 1.0}
WEIGHT = torch.empty(2, 3)
BIAS = torch.empty(3)
ROW = WEIGHT[1]
LAYERS = []


def configure(scale):
    CONFIG["scale"] = scale


def fill(tensor, value):
    tensor.fill_(value)


configure(2.0)
fill(WEIGHT, 0.5)
nn.init.constant_(BIAS, 3)
alias = ROW
alias += 1
for i in range(3):
    LAYERS.append(torch.full((2,), float(i)))
for layer in LAYERS:
    layer.mul_(2)


def check_statements_of_the_top_level_run():
    assert CONFIG["scale"] == 2 and BIAS.tolist() == [3, 3, 3] and i == 2
    assert WEIGHT.tolist() == [[0.5] * 3, [1.5] * 3]
    assert [layer[0].item() for layer in LAYERS] == [0, 2, 4]


def rate():
    return 1.0


def twice_the_rate():
    return 2 * rate()


FIRST = twice_the_rate()
SIZE = 2
SMALL = torch.ones(SIZE)
SIZE = 3


def rate():
    return 5.0


if SIZE > 2:

    def chosen():
        return "large"
else:

    def chosen():
        return "small"


if __name__ == "__main__":
    PLACE = "main"
else:
    PLACE = "imported"


def check_names_have_their_meaning_at_the_time():
    assert FIRST == 2 and twice_the_rate() == 10 and len(SMALL) == 2 and SIZE == 3
    assert chosen() == "large" and PLACE == "imported"


REGISTRY = {}


def register(function):
    REGISTRY[len(REGISTRY)] = function
    return function


def doubled(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return 2 * function(*arguments)

    return wrapper


@register
@doubled
def scaled(value):
    return value * CONFIG["scale"]


def check_decorators_run():
    assert scaled(1) == 4 and len(REGISTRY) == 1 and REGISTRY[0](2) == 8


TOTAL = torch.zeros(3)
TAIL = TOTAL[1:]
HISTORY = []
steps = 0


def step(x):
    global steps, latest
    steps += 1
    latest = x[0] * steps
    TOTAL.add_(x[0])
    HISTORY.append(TOTAL.clone())


def check_a_call_changes_globals(x: Tensor):
    step(x)
    assert steps == 1


def check_a_second_call_goes_on(x: Tensor):
    step(x)
    assert steps == 2 and latest.tolist() == [2, -4, 6]


def check_a_write_through_a_view_lasts():
    TAIL.mul_(10)


def check_later_calls_see_all_changes():
    assert TOTAL.tolist() == [2, -40, 60] and steps == 2
    assert [row.tolist() for row in HISTORY] == [[1, -2, 3], [2, -4, 6]]


GRID = torch.zeros(2, 2)
PAIRS = torch.zeros(2, 2)
COMPLEX = torch.view_as_complex(PAIRS)
REPLACED = torch.ones(2)
FORMER = REPLACED.detach()


def check_new_views_of_globals_are_views():
    GRID.T[1] = 3
    COMPLEX.add_(1j)
    REPLACED.data = REPLACED.data * 2


def check_their_writes_last():
    COMPLEX.mul_(1j)
    assert GRID.tolist() == [[0, 3], [0, 3]] and PAIRS.tolist() == [[-1, 0], [-1, 0]]
    assert REPLACED.tolist() == [2, 2] and FORMER.tolist() == [1, 1]


def make_counter():
    count = 0

    def counter():
        nonlocal count
        count += 1
        return count

    return counter


class Averager:
    instances = 0
    shared = []
    scale = 2
    offset = scale + 1

    def __init__(self):
        Averager.instances += 1
        self.total = torch.zeros(())

    def add(self, value):
        self.total = self.total + value
        self.shared.append(value)


def remember(value, seen=[]):
    seen.append(value)
    return len(seen)


COUNTER = make_counter()
AVERAGER = Averager()
NUMBERS = iter([5, 6, 7])


def check_objects_keep_their_state():
    AVERAGER.add(2)
    assert COUNTER() == 1 and remember(0) == 1 and remember(0) == 2 and next(NUMBERS) == 5


def check_objects_kept_their_state():
    other = Averager()
    other.add(3)
    assert COUNTER() == 2 and remember(0) == 3 and remember(0, []) == 1 and next(NUMBERS) == 6
    assert AVERAGER.total == 2 and AVERAGER.instances == 2 and Averager.shared == [2, 3]
    assert other.offset == 3


@functools.lru_cache(maxsize=2)
def projection(n):
    return torch.randn(n)


@functools.cache
def table(n):
    return torch.arange(n) * 2


def check_caches_keep_their_results():
    global KEPT
    KEPT = projection(8)
    assert torch.equal(projection(8), KEPT) and table(3).tolist() == [0, 2, 4]


def check_caches_last_and_forget():
    assert projection(8) is KEPT
    projection(1), projection(2)
    assert not torch.equal(projection(8), KEPT)


torch.manual_seed(3)
DRAWN = torch.randn(8)
SECOND = torch.randn(8)
GENERATOR = torch.Generator().manual_seed(4)


def check_seeds_repeat(x: Tensor, n: int):
    global FOLLOWING
    torch.manual_seed(n)
    assert torch.equal(torch.randn(8), DRAWN) and torch.equal(torch.randn(8), SECOND)
    assert not torch.equal(DRAWN, SECOND)
    FOLLOWING = torch.rand(8, generator=GENERATOR)
    torch.manual_seed(3)


def check_streams_go_on_in_later_calls():
    assert torch.equal(torch.randn(8), DRAWN)
    fresh = torch.Generator().manual_seed(4)
    assert torch.equal(torch.rand(8, generator=fresh), FOLLOWING)
    assert torch.equal(torch.rand(8, generator=fresh), torch.rand(8, generator=GENERATOR))
    assert torch.equal(torch.randn(8), SECOND)


LEAF = nn.Parameter(torch.ones(2))
DERIVED = LEAF * 3
FITTED = torch.zeros(2, requires_grad=True)
for _ in range(3):
    ((FITTED - 1) ** 2).sum().backward()
    with torch.no_grad():
        FITTED -= 0.25 * FITTED.grad
    FITTED.grad = None


def check_globals_keep_their_history():
    assert torch.autograd.grad(DERIVED.sum(), LEAF, retain_graph=True)[0].tolist() == [3, 3]
    assert FITTED.tolist() == [0.875, 0.875]
    DERIVED.sum().backward(retain_graph=True)


def check_gradients_of_globals_last():
    (LEAF * LEAF).sum().backward()
    assert LEAF.grad.tolist() == [5, 5]


class Mode(enum.Enum):
    OFF = 0
    SUM = "sum"
    NONE = 0


class Level(enum.Enum):
    LOW = enum.auto()
    HIGH = enum.auto()


@dataclass
class Options:
    names: list = field(default_factory=list)
    mode: Mode = Mode.SUM


def check_members_of_an_enumeration_are_objects():
    assert Mode.OFF and Mode.OFF != 0 and Mode.NONE is Mode.OFF and Mode.SUM != "sum"
    assert Mode.SUM.name == "SUM" and Mode.SUM.value == "sum" and Level.HIGH.value == 2
    first, second = Options(), Options()
    first.names.append(1)
    assert second.names == [] and second.mode == Mode.SUM and {Mode.SUM: 1}[first.mode] == 1


def check_initializers():
    assert nn.init.eye_(torch.empty(2, 2)).tolist() == [[1, 0], [0, 1]]
    weight = torch.empty(200, 50, requires_grad=True)
    assert abs(nn.init.kaiming_normal_(weight).std() - 0.2) < 0.01
    assert abs(nn.init.xavier_uniform_(weight).max() - (6 / 250) ** 0.5) < 0.001
    assert abs(nn.init.trunc_normal_(weight, a=0, b=1).mean() - 0.46) < 0.02
    assert torch.allclose(nn.init.orthogonal_(weight).T @ weight, torch.eye(50), atol=1e-4)


class Tally:
    total = 0


def add_to_tally(amount):
    Tally.total += amount


add_to_tally(2)
LEAKED = -torch.ones(2)
torch.nn.functional.leaky_relu(LEAKED, 0.5, True)


def check_indirect_changes_at_the_top_level():
    assert Tally.total == 2 and LEAKED.tolist() == [-0.5, -0.5]


def check_keys_of_a_cache():
    @functools.cache
    def first(*values):
        return values[0]

    assert (
        str([first(1), first(1.0), first(True), first(1, 2), first(1.0, 2)])
        == "[1, 1.0, 1.0, 1, 1]"
    )
    assert (
        str([doubled(1), doubled(1.0), doubled(1.0), typed(1, 2), typed(1.0, 2)])
        == "[2, 2.0, 2.0, 3, 3.0]"
    )


@functools.cache
def doubled(value):
    return 2 * value


@functools.lru_cache(typed=True)
def typed(a, b):
    return a + b


NOTES = []


def noted(text):
    NOTES.append(text)
    return text


def annotated(x: noted("x"), y: "noted('y')") -> noted("result"):
    return x


def check_effects_of_annotations_and_warnings():
    warnings.warn(noted("warning"), DeprecationWarning)
    warnings.warn(f"{type(NOTES)}", category=DeprecationWarning)
    assert NOTES == ["x", "result", "warning"] and __name__ == "globals"


def check_inference_mode_outranks_enable_grad():
    weight = torch.ones(2, requires_grad=True)
    with torch.inference_mode():
        with torch.enable_grad():
            assert torch.is_grad_enabled() and not (weight * 2).requires_grad
        assert not torch.is_grad_enabled()
        with torch.inference_mode(False):
            assert (weight * 2).requires_grad
    with torch.no_grad(), torch.enable_grad():
        assert (weight * 2).requires_grad
