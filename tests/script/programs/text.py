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
