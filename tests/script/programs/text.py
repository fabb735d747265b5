# ruff: noqa
import torch
from torch import Tensor


def check_literals():
    assert "ab" == "ab" and len("\n\t\\") == 3 and r"\n" == "\\n" and "\x41\u00e9" == "Aé"
    assert (
        """x
y"""
        == "x\ny"
    )
    assert len("é") == 1 and "héllo"[1] == "é" and "héllo"[::-1] == "olléh"
    assert 0x10 + 0b11 + 0o7 + 1_000 == 1026 and 1e3 == 1000 and 1.0 == 1 and 0.5 == 5e-1


def check_formats(x: Tensor, n: int, t: float):
    assert f"{n} {t} {n > 2} {None} {{}}" == "3 0.5 True None {}"
    assert f"{t:.3f}|{n:4d}|{n:<3}|{n:03}|{1234.5:.2e}|{t:.0%}" == "0.500|   3|3  |003|1.23e+03|50%"
    assert f"{'a'!r} {n=} {[1, 'b']} {(1,)}" == "'a' n=3 [1, 'b'] (1,)"
    assert (
        "{} and {:.1f}".format(n, t) == "3 and 0.5" and "%d, %.2f, %s" % (n, t, "a") == "3, 0.50, a"
    )
    assert "{1}{0}".format("a", "b") == "ba" and f"{x.sum().item():.1f} {x.sum():.2f}" == "5.0 5.00"
    assert str(1e100) == "1e+100" and str(2.0) == "2.0" and repr("a") == "'a'"
    assert f"{t:{6}.{2}f}" == "  0.50" and format(n, "02d") == "03"


def check_methods():
    assert " a b  c ".split() == ["a", "b", "c"] and "a,b,".split(",") == ["a", "b", ""]
    assert "-".join(["a", "b"]) == "a-b" and " x ".strip() == "x" and "aXb".lower() == "axb"
    assert "layer1".startswith(("conv", "layer")) and "a.py".endswith(".py") and "ab" in "cabd"
    assert "aaa".replace("a", "b", 2) == "bba" and "abcb".find("b") == 1 and "ab".upper() == "AB"
    assert "12".isdigit() and "ab" * 2 == "abab" and ord("a") == 97 and chr(233) == "é"
    assert int("12") == 12 and float("1.5" + "e1") == 15 and "abcb".count("b") == 2


def check_quoting():
    assert repr("a'b") == '"a\'b"' and repr("a\"'") == "'a\"\\''"
    assert str(["\n\t\\\x01\xa0é"]) == r"['\n\t\\\x01\xa0é']"
    assert f"{'a'!r:>5}|{1.5!s:5}|{'a'!r:{5}}|" == "  'a'|1.5  |'a'  |"


def check_format_specifications():
    assert f"{1.0:.3} {100.0:.3} {1.5:.0} {12.34:.3} {0.0:.2}" == "1.0 1e+02 2e+00 12.3 0.0"
    assert f"{5:08,} {-5:<05} {1234.5:012,.1f}" == "0,000,005 -5000 00,001,234.5"
    assert f"{'é':>3}|{'abc':.2}|{'a':05}|{-float('nan'):f}" == "  é|ab|a0000|nan"
    pair = (1, 2)
    assert "%s %s" % pair == "1 2" and "%s" % pair[:1] == "1"
    assert "%.2s|%5s|%5r|%-05d|" % ("abc", True, "a", 3) == "ab| True|  'a'|3    |"


def check_spaces_and_searches():
    assert "\xa0a\x1c".strip() == "a" and "a\u2003b".split() == ["a", "b"]
    assert "abc".find("", 5) == -1 and "abc".find("", -1) == 2 and not "é1.".isdigit()


def check_shapes_as_text(x: Tensor):
    assert f"{x.stride()} {x.shape * 2}" == "(3, 1) torch.Size([2, 3, 2, 3])"


def check_classes_of_characters():
    assert "12".isnumeric() and not "B".isdecimal() and "a1".isalnum() and not "a-".isalnum()
    assert "_a1".isidentifier() and not "1a".isidentifier() and not "".isidentifier()
    assert " \n".isspace() and "a1".islower() and "A1".isupper() and not "1".isupper()
    assert "aB 3c".swapcase() == "Ab 3C" and "aB c".capitalize() == "Ab c"
    assert "it's a2b".title() == "It'S A2B" and "Ab Cd".istitle() and not "AB".istitle()


def check_padding_and_parts():
    assert "a".ljust(3, ".") + "b".rjust(2) + "-7".zfill(4) + "abc".zfill(1) == "a.. b-007abc"
    assert ["ab".center(5), "a".center(4), "a".center(3, "*")] == ["  ab ", " a  ", "*a*"]
    assert "a.b.c".rsplit(".", 1) == ["a.b", "c"] and " a b ".rsplit(None, 1) == [" a", "b"]
    assert "a.b.c".partition(".") == ("a", ".", "b.c") and "a".rpartition(".") == ("", "", "a")
    assert "a.b.c".rpartition(".") == ("a.b", ".", "c") and "aba".rindex("a") == 2
