# ruff: noqa
import collections.abc
import enum
from collections import namedtuple
from dataclasses import KW_ONLY, dataclass, field
from typing import ClassVar, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn


@dataclass
class Sizes:
    count: ClassVar[int] = 9
    width: int = 1
    depth: int = 2


@dataclass
class MoreSizes(Sizes):
    width: int = 5
    heads: int = 3
    note: str = field(default="it's", compare=False)
    seen: list = field(default_factory=list, init=False, repr=False)

    def __post_init__(self):
        self.area = self.width * self.depth


class PlainSizes(MoreSizes):
    extra: int = 4


@dataclass(kw_only=True)
class Named:
    name: str = "a"


@dataclass
class Numbered(Named):
    number: int = 0
    _: KW_ONLY
    last: int = 1


@dataclass(eq=False)
class Unique:
    value: int


@dataclass
class Doubling:
    value: int

    def __init__(self, value):
        self.value = 2 * value


@dataclass(frozen=True)
class Empty:
    pass


def check_dataclasses(x: Tensor, n: int):
    sizes = MoreSizes(7, 8, n)
    assert (sizes.width, sizes.depth, sizes.heads, sizes.area, sizes.count) == (7, 8, 3, 56, 9)
    sizes.area = 0
    assert sizes == MoreSizes(7, 8, 3, "other") and sizes != MoreSizes(7, 8, 4)
    assert str(MoreSizes()) == """MoreSizes(width=5, depth=2, heads=3, note="it's")"""
    assert PlainSizes(2).area == 4 and PlainSizes() == PlainSizes() != MoreSizes()
    assert Numbered(5, last=2).number == 5 and Numbered(5).name == "a"
    assert Unique(1) != Unique(1) and Doubling(1).value == 2 and Empty() == Empty()


def scaled(self, factor=5):
    return factor


class First:
    def __init__(self):
        self.__secret = 1

    def secret(self):
        return self.__secret

    def level(self):
        return 1

    def __add__(self, other):
        return "add"

    def __eq__(self, other):
        return 7

    def __gt__(self, other):
        return "gt"

    def __pos__(self):
        return "pos"

    def __format__(self, specification):
        return "<" + specification + ">"

    scale = scaled
    shift = lambda self, amount=5: amount
    __rmul__ = __add__


class Second(First):
    def __init__(self):
        super().__init__()
        self.__secret = 2

    def level(self):
        return 2

    def __radd__(self, other):
        return "radd"


class Third(Second):
    def level(self):
        return super(Second, self).level()


def check_members():
    assert Second().secret() == 1 and Third().level() == 1
    assert First().scale(1) == 1 and First().shift(1) == 1
    assert f"{First()} {First():3}" == "<> <3>"


def check_operators():
    assert First() + Second() == "radd" and Second() + First() == "add"
    assert Second() + Third() == "add" and 2 * First() == "add"
    assert (1 == First()) == 7 and (1 < First()) == "gt" and +First() == "pos"


class Color(enum.Enum):
    RED = 1
    CRIMSON = 1.0


def check_enumerations():
    assert Color.CRIMSON is Color.RED and str([Color.RED]) == "[<Color.RED: 1>]"


def check_isinstance(x: Tensor):
    assert isinstance(Third(), First) and not isinstance(First(), Second)
    assert not isinstance(1, (First, str)) and isinstance(Color.RED, Color)
    assert isinstance((1,), Sequence) and isinstance(range(2), collections.abc.Sequence)
    assert not isinstance(1, (list, set)) and not isinstance("a", (int, type(None)))
    assert isinstance(x, torch.FloatTensor) and not isinstance(x, torch.LongTensor)
    assert not isinstance(1, (Tensor, nn.Parameter)) and not isinstance(x.stride(), torch.Size)


class Scaling(nn.Module):
    def __init__(self):
        super().__init__()
        self.weights = nn.ParameterList([nn.Parameter(torch.ones(3), requires_grad=False)])

    def forward(self, x):
        return x * self.weights[0]


SCALING = Scaling().to("cpu")
SCALING.float()


def check_a_module_moves(x: Tensor):
    assert torch.equal(SCALING(x), x)


def check_allocation():
    made = First.__new__(First)
    assert made.level() == 1


class Reduction(str, enum.Enum):
    SUM = "sum"
    TOTAL = "sum"


class Plain(str, enum.Enum):
    SUM = "sum"

    def __str__(self):
        return self.value


class Axis(enum.IntEnum):
    ROWS = 0
    COLUMNS = 1


class Access(enum.Flag):
    READ = 1
    WRITE = 2
    BOTH = 3


def reduced(x, axis=Axis.COLUMNS, how: Reduction = Reduction.SUM):
    return x.sum(axis) if how == "sum" else x


def check_members_that_are_values(x: Tensor):
    how = Reduction.TOTAL
    assert f"{how}|{how:>14}|{how!r}" == "Reduction.SUM| Reduction.SUM|<Reduction.SUM: 'sum'>"
    assert str(how.value) == "sum" and how + "s" == "sums" and ",".join([how]) == "sum"
    assert str(how.split(",")) == "['sum']"
    assert f"{Plain.SUM}" == "sum" and f"{Axis.COLUMNS}{Axis.COLUMNS:02d}" == "101"
    assert str([Axis.ROWS, Axis.ROWS + 1, int(Axis.ROWS)]) == "[<Axis.ROWS: 0>, 1, 0]"
    assert reduced(x).tolist() == [2, 3] and x.shape[Axis.COLUMNS] == 3
    assert F.mse_loss(x, x + 1, reduction=how) == 6
    access = Access.READ
    access |= Access.WRITE
    assert str(Access.READ) == "Access.READ" and access == Access.BOTH and access.value == 3
    assert access & ~Access.READ == Access.WRITE and Access.READ != 2


Pair = namedtuple("Point", "x y")


def check_a_named_tuple_shows_its_own_name():
    assert str([Pair(1, "a")]) == "[Point(x=1, y='a')]" and Pair(1, 2) == (1, 2)


class Permission(enum.IntFlag):
    READ = 1
    RUN = 4


def check_inverted_flags():
    assert ~Permission.READ == 6 and 255 & ~Permission.RUN == 3 and ~(Permission.RUN | 2) == 1
    assert (~Access.READ).value == 2 and (~Access.BOTH).value == 0
    assert str(Permission.READ | Permission.RUN) == "5"


def check_a_member_that_data_chooses(x: Tensor):
    axis = Axis.ROWS if x.sum() > 100 else Axis.COLUMNS
    assert axis == 1 and x.sum() + axis == 6


class Miscounted:
    def __init__(self, length):
        self.length = length

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        return [5, 6, 7][index]


class Squares:
    def __getitem__(self, index):
        if index == 4:
            raise IndexError(index)
        return index * index


def check_iteration_ends_at_an_index_error():
    for length in (0, 2, 3, 5):
        assert [item for item in Miscounted(length)] == [5, 6, 7] and sum(Miscounted(length)) == 18
    assert list(reversed(Miscounted(2))) == [6, 5] and len(Miscounted(2)) == 2
    assert list(zip(Squares(), Miscounted(1))) == [(0, 5), (1, 6), (4, 7)]
    assert list(map(str, Miscounted(3))) == ["5", "6", "7"]
    assert list(Squares()) == [0, 1, 4, 9]


def check_names_are_normalized():
    µ, xᵢ = 1, 2
    μ = 3
    assert (µ, xi) == (3, 2) and dict(ϵ=1) == {"ε": 1}
