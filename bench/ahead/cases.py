"""The models that are compiled, and which of their sizes become symbolic."""

from dataclasses import dataclass

from bench.common.process import ROOT

POTENTIAL = ROOT / "examples" / "fortran_forces" / "potential.py"  # the model of `forces`


@dataclass
class Case:
    symbols: dict[str, dict[int, str]]  # by the first word of an input's name
    other_sizes: dict[str, int]  # at which the symbolic object is checked too

    def symbols_of(self, name: str) -> dict[int, str]:
        return self.symbols.get(name.split("_")[0], {})


TOKENS = {0: "batch", 1: "length"}
CASES = {
    "small_mlp": Case({"x": {0: "batch"}}, {"batch": 5}),
    "resnet18": Case({"image": {0: "batch"}}, {"batch": 2}),
    "minilm": Case({"tokens": TOKENS, "mask": TOKENS}, {"batch": 3, "length": 37}),
    "gpt2_decode": Case({"keys": {2: "past"}, "values": {2: "past"}}, {"past": 9}),
    "forces": Case({"positions": {0: "points"}}, {"points": 77}),
}
