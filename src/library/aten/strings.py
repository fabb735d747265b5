# The methods of strings. Questions about letters and digits are refused beyond ASCII.

WHITE_SPACE = (
    " \t\n\r\v\f\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007"
    "\u2008\u2009\u200a\u2028\u2029\u202f\u205f\u3000"
)


def join(self: str, values) -> str:
    text = ""
    for position, item in enumerate(values):
        assert isinstance(item, str), f"join takes strings, not {prim.describe(item)}"
        text = text + (self if position > 0 else "") + item
    return text


def find(self: str, sub: str, start: int = 0) -> int:
    for position in range(start if start >= 0 else max(start + len(self), 0), len(self) + 1):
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


def rindex(self: str, sub: str) -> int:
    assert self.rfind(sub) >= 0, f"'{sub}' is not in '{self}'"
    return self.rfind(sub)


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


@helper
def first_space(text: str) -> int:
    for position, character in enumerate(text):
        if character in WHITE_SPACE:
            return position
    return -1


def split(self: str, sep: str | None = None, maxsplit: int = -1) -> List[str]:
    assert sep != "", "the separator is empty"
    parts = []
    rest = self.lstrip() if sep is None else self
    while len(parts) != maxsplit:
        place = first_space(rest) if sep is None else rest.find(sep)
        if place < 0:
            break
        parts.append(rest[:place])
        rest = rest[place:].lstrip() if sep is None else rest[place + len(sep) :]
    return parts if sep is None and rest == "" else parts + [rest]


def rsplit(self: str, sep: str | None = None, maxsplit: int = -1) -> List[str]:
    parts = self[::-1].split(None if sep is None else sep[::-1], maxsplit)
    return [part[::-1] for part in parts[::-1]]


def partition(self: str, sep: str):
    parts = self.split(sep, 1)
    return (parts[0], sep, parts[1]) if len(parts) == 2 else (self, "", "")


def rpartition(self: str, sep: str):
    parts = self.rsplit(sep, 1)
    return (parts[0], sep, parts[1]) if len(parts) == 2 else ("", "", self)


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
    rest = self.lstrip("0123456789")
    assert rest == "" or any([ord(c) < 128 and c not in "0123456789" for c in rest]), (
        f"only ASCII digits are known, not those of '{self}'"
    )
    return len(self) > 0 and rest == ""


def isalpha(self: str) -> bool:
    return len(self) > 0 and all(["a" <= letter <= "z" for letter in self.lower()])


def isdecimal(self: str) -> bool:
    return self.isdigit()


def isnumeric(self: str) -> bool:
    return self.isdigit()


def isalnum(self: str) -> bool:
    return len(self) > 0 and all([c.isalpha() or c.isdigit() for c in self])


def isidentifier(self: str) -> bool:
    return self.replace("_", "a").isalnum() and not self[0].isdigit()


def isspace(self: str) -> bool:
    return len(self) > 0 and self.strip() == ""


def islower(self: str) -> bool:
    return self == self.lower() and self != self.upper()


def isupper(self: str) -> bool:
    return self == self.upper() and self != self.lower()


def istitle(self: str) -> bool:
    return self == self.title() and self != self.lower()


def swapcase(self: str) -> str:
    return "".join([c.lower() if c.isupper() else c.upper() for c in self])


def capitalize(self: str) -> str:
    return self[:1].upper() + self[1:].lower()


def title(self: str) -> str:
    text = ""
    for c in self:
        text += c.lower() if text[-1:].isalpha() else c.upper()
    return text


@helper
def filling(text: str, width: int, fillchar: str) -> str:
    assert len(fillchar) == 1, "the fill character must be one character"
    return fillchar * max(width - len(text), 0)


def ljust(self: str, width: int, fillchar: str = " ") -> str:
    return self + filling(self, width, fillchar)


def rjust(self: str, width: int, fillchar: str = " ") -> str:
    return filling(self, width, fillchar) + self


def center(self: str, width: int, fillchar: str = " ") -> str:
    fill = filling(self, width, fillchar)
    left = (len(fill) + width % 2) // 2
    return fill[:left] + self + fill[left:]


def zfill(self: str, width: int) -> str:
    signs = 1 if self.startswith(["+", "-"]) else 0
    return self[:signs] + filling(self, width, "0") + self[signs:]


def ord(string: str) -> int:
    return ord(string)


def chr(i: int) -> str:
    return chr(i)


def percentFormat(self: str, *values) -> str:
    pieces = self.split("%%")
    for mark in "sdif":
        pieces = [piece.replace("%" + mark, "{:f}" if mark == "f" else "{}") for piece in pieces]
    return "%".join(pieces).format(*values)
