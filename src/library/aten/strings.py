# The methods of strings. Letters, digits and spaces are those of ASCII.

WHITE_SPACE = " \t\n\r\v\f"


def join(self: str, values) -> str:
    text = ""
    for position, item in enumerate(values):
        text = text + (self if position > 0 else "") + str(item)
    return text


def find(self: str, sub: str, start: int = 0) -> int:
    for position in range(len(self))[start:] if len(sub) > 0 else [start]:
        if self[position : position + len(sub)] == sub:
            return position
    return -1


def rfind(self: str, sub: str) -> int:
    for position in range(len(self) - len(sub), -1, -1):
        if self[position : position + len(sub)] == sub:
            return position
    return -1


def index(self: str, sub: str, start: int = 0) -> int:
    assert self.find(sub, start) >= 0, f"'{sub}' is not in '{self}'"
    return self.find(sub, start)


def count(self: str, sub: str) -> int:
    return len(self.split(sub)) - 1 if len(sub) > 0 else len(self) + 1


def startswith(self: str, prefix: str | List[str]) -> bool:
    choices = [prefix] if isinstance(prefix, str) else prefix
    return any([self[: len(choice)] == choice for choice in choices])


def endswith(self: str, suffix: str | List[str]) -> bool:
    choices = [suffix] if isinstance(suffix, str) else suffix
    return any([self[max(len(self) - len(choice), 0) :] == choice for choice in choices])


def removeprefix(self: str, prefix: str) -> str:
    return self[len(prefix) :] if self.startswith(prefix) else self


def removesuffix(self: str, suffix: str) -> str:
    return self[: len(self) - len(suffix)] if self.endswith(suffix) else self


def lstrip(self: str, chars: str | None = None) -> str:
    start = 0
    while start < len(self) and self[start] in (WHITE_SPACE if chars is None else chars):
        start += 1
    return self[start:]


def rstrip(self: str, chars: str | None = None) -> str:
    return self[::-1].lstrip(chars)[::-1]


def strip(self: str, chars: str | None = None) -> str:
    return self.lstrip(chars).rstrip(chars)


def split(self: str, sep: str | None = None, maxsplit: int = -1) -> List[str]:
    assert sep != "", "the separator is empty"
    parts = []
    rest = self.lstrip() if sep is None else self
    while len(parts) != maxsplit:
        places = [rest.find(mark) for mark in (WHITE_SPACE if sep is None else [sep])]
        place = min([found for found in places if found >= 0], default=-1)
        if place < 0:
            break
        parts.append(rest[:place])
        rest = rest[place:].lstrip() if sep is None else rest[place + len(sep) :]
    return parts if sep is None and rest == "" else parts + [rest]


def replace(self: str, old: str, new: str, count: int = -1) -> str:
    return new.join(self.split(old, count))


@helper
def shifted_letters(text: str, first: str, last: str, shift: int) -> str:
    for letter in text:
        assert ord(letter) < 128, f"only ASCII letters change their case, not '{letter}'"
    return "".join([chr(ord(c) + shift) if first <= c <= last else c for c in text])


def lower(self: str) -> str:
    return shifted_letters(self, "A", "Z", 32)


def upper(self: str) -> str:
    return shifted_letters(self, "a", "z", -32)


def isdigit(self: str) -> bool:
    return len(self) > 0 and self.lstrip("0123456789") == ""


def isalpha(self: str) -> bool:
    return len(self) > 0 and all(["a" <= letter <= "z" for letter in self.lower()])


def ord(string: str) -> int:
    return ord(string)


def chr(i: int) -> str:
    return chr(i)


def percentFormat(self: str, *values) -> str:
    pieces = self.split("%%")
    for mark in "sdif":
        pieces = [piece.replace("%" + mark, "{:f}" if mark == "f" else "{}") for piece in pieces]
    return "%".join(pieces).format(*values)
