"""Makes a program, and the arguments of its calls, from a seed. Each program uses only some of the
features, so that those meet often, and one refusal does not hide all the rest."""

import random
import re
from dataclasses import dataclass, field

import torch
from grammar import EXPRESSIONS, FEATURES, ITEMS, LEAVES, SIZED, STATEMENTS, VARIABLES, VIEWS

HOLE = re.compile(r"<([@~!$=]?)([\w:]+)(['=]?)>")
PARAMETERS = {"x": "matrix", "y": "row", "z": "counts", "k": "int", "rate": "float"}
MOST_RESULTS = 12


class DoesNotFit(Exception):
    """A form needs what is not in scope."""


@dataclass
class Frame:
    """A function, or the top level."""

    is_top: bool = False
    declarations: list = field(default_factory=list)


@dataclass(frozen=True)
class Place:
    text: str
    type: str
    frame: Frame | None = None  # of a plain variable
    is_assignable: bool = True


def indented(text):
    return "\n".join("    " + line for line in text.split("\n"))


def split_type(type_):
    """The key of its forms, and what T stands for in them."""
    outer, _, inner = type_.partition(":")
    return (f"{outer}:T", inner) if inner else (outer, None)


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        chosen = [name for name, chance in FEATURES.items() if self.random.random() < chance]
        self.features = {"", "call", *chosen}
        self.frame = Frame(is_top=True)
        self.variables = []
        self.classes = []
        self.members = {}
        self.name_count = 0
        self.nesting = 0
        self.is_in_main = False

    def forms(self, by_feature):
        return [
            form for name, forms in by_feature.items() if name in self.features for form in forms
        ]

    def new_name(self, type_):
        self.name_count += 1
        return f"{type_.partition(':')[0]}{self.name_count}"

    def variable(self, type_, is_assignable=True):
        return Place(self.new_name(type_), type_, self.frame, is_assignable)

    def parts(self, place):
        yield place
        kind, _, item = place.type.partition(":")
        keys = {"list": ["0", "-1"], "dict": ["'a'", "'b'"], "pair": ["0", "1"]}.get(kind, [])
        if keys:
            text = f"{place.text}[{self.random.choice(keys)}]"
            yield from self.parts(Place(text, item, is_assignable=kind != "pair"))
        for name, (type_, is_assignable) in self.members.items() if kind == "object" else ():
            yield from self.parts(Place(f"{place.text}.{name}", type_, None, is_assignable))

    def can_assign(self, place):
        if place.frame is None or place.frame is self.frame:
            return place.is_assignable
        return (
            place.is_assignable
            and ("globals" if place.frame.is_top else "closures") in self.features
        )

    def place(self, type_, assigns=False):
        places = [part for variable in self.variables for part in self.parts(variable)]
        fitting = [at for at in places if at.type == type_ and (not assigns or self.can_assign(at))]
        if not fitting:
            raise DoesNotFit
        place = self.random.choice(fitting)
        if assigns and place.frame is not None and place.frame is not self.frame:
            line = f"{'global' if place.frame.is_top else 'nonlocal'} {place.text}"
            if line not in self.frame.declarations:
                self.frame.declarations.append(line)
        return place.text

    def first_that_fits(self, forms, fill):
        count = len(self.variables)
        for form in self.random.sample(forms, len(forms)):
            try:
                return fill(form)
            except DoesNotFit:
                del self.variables[count:]
        raise DoesNotFit

    def expression(self, type_, depth):
        if (type_ in SIZED and not self.is_in_main) or ("object" in type_ and not self.classes):
            raise DoesNotFit
        key, item = split_type(type_)
        if self.random.random() < (0.35 if depth > 0 else 0.85):
            try:
                return self.place(type_)
            except DoesNotFit:
                pass
        choices = [(form, item) for form in LEAVES[key]]
        if depth > 0:
            choices += [(form, item) for form in self.forms(EXPRESSIONS[key])] * 2
            is_value = key not in ("test", "sequence:T", "iter:T")
            general = self.forms(EXPRESSIONS["T"]) if is_value else []
            choices += [(form, type_) for form in (general if type_ in ITEMS else general[:1])] * 2
        return self.first_that_fits(choices, lambda choice: self.fill(*choice, depth - 1))

    def view(self, type_, depth):
        forms = VIEWS[type_] if "views" in self.features and depth >= 0 else []
        return self.first_that_fits(
            forms + [f"<@{type_}>"] * max(len(forms), 1), lambda at: self.fill(at, None, depth - 1)
        )

    def variable_type(self):
        return self.random.choice(self.forms(VARIABLES)).replace("T", self.random.choice(ITEMS))

    def fill(self, form, item, depth):
        if re.search(r"\bn\b", form) and not self.is_in_main:
            raise DoesNotFit
        letters = {"T": item or self.random.choice(ITEMS), "V": self.variable_type()}
        holes = [
            (mark, re.sub("[TV]", lambda letter: letters[letter[0]], type_), suffix)
            for mark, type_, suffix in HOLE.findall(form)
        ]
        bound = [self.variable(type_, False) for mark, type_, _ in holes if mark == "$"]
        binders, declared, latest = iter(bound), [], {}
        pieces = HOLE.split(form)[::4]
        text = pieces[0]
        for (mark, type_, suffix), rest in zip(holes, pieces[1:]):
            count = len(self.variables)
            self.variables += bound if suffix == "'" else []
            if mark == "$":
                filling = next(binders).text
            elif mark == "=":
                declared.append(self.variable(type_))
                filling = latest[type_] = declared[-1].text
            elif suffix == "=":
                filling = latest[type_]
            elif mark in ("@", "!"):
                filling = latest[type_] = self.place(type_, assigns=mark == "!")
            elif mark == "~":
                filling = self.view(type_, depth)
            elif type_ == "class":
                filling = self.random.choice(self.classes)
            elif type_ == "function":
                declared.append(self.variable(f"fn:{letters['T']}"))
                filling = self.function(declared[-1].text, letters["T"])
            elif type_ in ("block", "loop"):
                margin = text.rpartition("\n")[2]
                filling = self.block(1, 3, type_ == "loop").replace("\n", "\n" + margin)
            else:
                filling = self.expression(type_, depth)
            del self.variables[count:]
            text += filling + rest
        self.variables += declared
        return text

    def statement(self):
        forms = self.forms(STATEMENTS)
        if self.nesting >= 2:
            forms = [form for form in forms if not re.search("<(block|loop|function)", form)]
        depth = self.random.choice([0, 1, 1, 2])
        return self.first_that_fits(forms, lambda form: self.fill(form, None, depth))

    def statements(self, fewest, most):
        return [self.statement() for _ in range(self.random.randint(fewest, most))]

    def block(self, fewest, most, is_loop):
        self.nesting += 1
        lines = self.statements(fewest, most)
        if is_loop and self.random.random() < 0.15:
            jump = self.random.choice(["break", "continue"])
            lines += [f"if {self.expression('test', 1)}:\n    {jump}", self.statement()]
        self.nesting -= 1
        return "\n".join(lines)

    def definition(self, header, parameters, write_body):
        outer, count = self.frame, len(self.variables)
        self.frame = Frame()
        self.variables += [Place(name, type_, self.frame) for name, type_ in parameters.items()]
        try:
            lines = write_body()
            return f"{header}:\n" + indented("\n".join(self.frame.declarations + lines))
        finally:
            self.frame = outer
            del self.variables[count:]

    def function(self, name, type_, first=None, word="return"):
        """One that takes a value of this type, and gives another."""
        parameters = {**({"self": first} if first else {}), self.new_name(type_): type_}
        texts = [*parameters]
        if "defaults" in self.features and self.random.random() < 0.7:
            kind = self.random.choice(["list:int", "list:row", "dict:int", "row", "int"])
            parameters[self.new_name(kind)] = kind
            texts.append(f"{[*parameters][-1]}={self.expression(kind, 0)}")

        def write_body():
            self.nesting += 1
            lines = self.statements(1, 3)
            if word == "yield" or self.random.random() < 0.2:
                lines.append(self.fill(f"if <test>:\n    {word} <T>", type_, 1))
            self.nesting -= 1
            return [*lines, f"{word} {self.expression(type_, 2)}"]

        return self.definition(f"def {name}({', '.join(texts)})", parameters, write_body)

    def class_definitions(self):
        extra, item = (
            self.random.choice(["list:int", "list:row", "float"]),
            self.random.choice(ITEMS),
        )
        lines = [f"shared = {self.expression(extra, 0)}"]
        lines.append("def __init__(self, count, row):\n    self.count = count\n    self.row = row")
        lines.append("@property\ndef twice(self):\n    return self.count * 2")
        self.members = {"shared": (extra, True), "count": ("int", True), "row": ("row", True)}
        self.members["twice"] = ("int", False)
        lines.append(self.function("step", item, first="object"))
        texts = ["class Base:\n" + indented("\n".join(lines))]
        if self.random.random() < 0.4:
            self.variables.append(Place("super().step", f"fn:{item}", None, False))
            method = self.function("step", item, first="object")
            self.variables.pop()
            texts.append("class Derived(Base):\n" + indented(method))
        self.classes = ["Base", "Derived"][: len(texts)]
        self.members["step"] = (f"fn:{item}", False)
        self.variables.append(Place("Base.shared", extra))
        return texts

    def top_level(self):
        forms = ["<=V> = <V>"] * 4 + ["<=row> = <row>"]
        lines = [self.first_that_fits(forms, lambda at: self.fill(at, None, 1)) for _ in range(2)]
        if "classes" in self.features:
            lines += self.class_definitions()
        for _ in range(self.random.randint(0, 2)):
            lines += [self.fill("<function>", None, 1), *self.statements(0, 2)]
        if self.random.random() < 0.1:
            cached = self.variable("fn:int")
            lines += ["@functools.lru_cache", self.function(cached.text, "int")]
            self.variables.append(cached)
        if "yield" in self.features:
            item = self.random.choice(ITEMS)
            generator = self.variable(f"generator:{item}", False)
            lines.append(self.function(generator.text, item, word="yield"))
            self.variables.append(generator)
        return lines

    def observation(self, place):
        """An expression that a host can take, and which shows what the place holds."""
        kind, _, item = place.type.partition(":")
        if kind == "fn":
            return f"{place.text}({self.expression(item, 0)})"
        if kind == "iter":
            return f"list({place.text})"
        if kind == "big":
            return f"({place.text} % 1000003)" if self.random.random() < 0.7 else place.text
        if kind.endswith("dtype"):
            return f"str({place.text})"
        if kind == "object":
            return f"({place.text}.count, {place.text}.row, {place.text}.shared)"
        if kind == "list" and item.startswith(("fn", "object")):
            return f"[{self.observation(Place('each', item))} for each in {place.text}]"
        return place.text

    def main(self):
        def write_body():
            self.is_in_main = True
            lines = ["n = len(x)", *self.statements(3, 8)]
            hidden = ("generator", "trips")
            places = [at for at in self.variables if not at.type.startswith(hidden)]
            places = [at for at in places if at.text not in PARAMETERS]
            shown = self.random.sample(places, min(len(places), MOST_RESULTS))
            return [*lines, f"return [{', '.join(map(self.observation, shown))}]"]

        parameters = {**PARAMETERS, "items": "list:int"}
        return self.definition(f"def main({', '.join(parameters)})", parameters, write_body)


@dataclass(frozen=True)
class Call:
    """What makes one call's arguments, afresh for each side."""

    seed: int
    size: int
    dtype: torch.dtype
    is_transposed: bool

    def arguments(self):
        draw = random.Random(self.seed)

        def tensor(count, dtype, scale):
            return torch.tensor([draw.randint(-4, 4) * scale for _ in range(count)], dtype=dtype)

        x = tensor(3 * self.size, self.dtype, 0.5)
        x = x.view(3, -1).t() if self.is_transposed else x.view(-1, 3)
        y, z = tensor(3, torch.float32, 0.5), tensor(3, torch.int64, 1)
        items = [draw.randint(-2, 4) for _ in range(2)]
        return [x, y, z, draw.randint(-2, 4), draw.randint(-3, 3) / 2, items]

    def __str__(self):
        x, y, z, *numbers = self.arguments()
        layout = ", transposed" if self.is_transposed else ""
        return f"main({x.tolist()} as {x.dtype}{layout}, {y.tolist()}, {z.tolist()}, *{numbers})"


@dataclass(frozen=True)
class Program:
    text: str
    calls: tuple


def generate(seed):
    generator = Generator(seed)
    parts = [
        "import functools\nimport math\nimport torch",
        *generator.top_level(),
        generator.main(),
    ]
    draw = generator.random
    dtype = draw.choice([torch.float32] * 3 + [torch.float64])
    is_transposed = draw.random() < 0.1
    first = draw.randint(1, 4)
    sizes = [first, draw.randint(1, 5), first, draw.randint(1, 5)][: draw.randint(3, 4)]
    calls = tuple(Call(draw.getrandbits(32), size, dtype, is_transposed) for size in sizes)
    return Program("\n".join(parts) + "\n", calls)
