"""Runs seeded random programs of Python's control flow with irc, and compares with Python.

Each function is called on constants, which fold, and on numbers from a tensor, which do not.
"""

import argparse
import os
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

NUMBERS, FLAGS = "abc", "pq"


class Generator(random.Random):
    def number(self, depth=2):
        if not depth or self.random() < 0.3:
            return self.choice([*NUMBERS, *NUMBERS, "0", "1", "3", "-2", "len(items)"])
        left, right = self.number(depth - 1), self.number(depth - 1)
        return self.choice(
            [
                f"({left} {self.choice('+-*&|^')} {right}) % 11",
                f"({left} {self.choice('+-')} {right} // 2)",
                f"({left} if {self.flag(depth - 1)} else {right})",
                f"({left} {self.choice(['and', 'or'])} {right})",
                f"{self.choice(['min', 'max'])}({left}, {right})",
                f"({self.choice(NUMBERS)} := {left})",
                f"(lambda a, d=b: a - d + c)({left})",
                "sum([k + a for k in range(3) if k != b])",
                f"({left} if h is None else h)",
                "items[-1]",
            ]
        )

    def flag(self, depth=2):
        if not depth or self.random() < 0.3:
            return self.choice([*FLAGS, *FLAGS, "True", "False", "(a < b)", "(c % 2 == 0)"])
        left, right = self.number(depth - 1), self.number(depth - 1)
        return self.choice(
            [
                f"({left} {self.choice(['<', '==', '>=', '!='])} {right})",
                f"({left} < {right} <= {self.number(0)})",
                f"(not {self.flag(depth - 1)})",
                f"({self.flag(depth - 1)} {self.choice(['and', 'or'])} {self.flag(depth - 1)})",
                f"({self.choice(FLAGS)} := {self.flag(depth - 1)})",
                f"({left} in items)",
                "(h is None)",
            ]
        )

    def simple(self, in_loop):
        name = self.choice(NUMBERS)
        return self.choice(
            [
                f"{name} = {self.number()}",
                f"{name} = {self.number()}",
                f"{name} += {self.number(1)} % 5",
                f"{self.choice(FLAGS)} = {self.flag(self.randrange(2))}",
                f"a, b = b, {self.number(1)}",
                f"h = {self.choice(['None', self.number(1)])}",
                f"items.append({self.number(1)})",
                f"items[0] = {self.number(1)}",
                f"if {self.flag()}: return {self.number()}",
                f"if {self.flag()}: {self.choice(['break', 'continue']) if in_loop else 'pass'}",
            ]
        )

    def suite(self, depth, in_loop):
        lines = [line for _ in range(self.randint(1, 3)) for line in self.statement(depth, in_loop)]
        if self.random() < 0.15:
            lines.append(self.choice(["return a - c", *["break", "continue"] * in_loop]))
        return ["    " + line for line in lines]

    def statement(self, depth, in_loop):
        kind = self.choice(["simple", "simple", "if", "for", "while"]) if depth else "simple"
        if kind == "simple":
            return [self.simple(in_loop)]
        if kind == "if":
            lines = [f"if {self.flag()}:"]
        elif kind == "for":
            walked = self.choice(
                [f"range({self.number(1)} % 4)", "range(3)", "(a, 2)", "range(20)"]
            )
            lines = [f"for {self.choice(NUMBERS + '_')} in {walked}:"]
        else:
            lines = [f"while {self.flag(1)}:", "    fuel -= 1", "    if fuel < 0: break"]
        lines += self.suite(depth - 1, in_loop or kind != "if")
        return lines + (["else:", *self.suite(depth - 1, in_loop)] if self.random() < 0.4 else [])

    def function(self, name):
        start = [f"p, q, h, items, fuel = True, {self.choice(['False', 'a < 2'])}, None, [1], 6"]
        body = [line for _ in range(3) for line in self.statement(2, False)]
        end = ["return a + 3 * b + 7 * c + 13 * p + 17 * q + (h or 0) + sum(items) + fuel"]
        return "\n    ".join([f"def {name}(a, b, c):", *start, *body, *end]) + "\n"


MAIN = """def main(x: Tensor):
    return int(f(1, 4, 2)), int(f(int(x[0]), int(x[1]), int(x[2])))
"""


def disagreement(irc, seed, flags):
    text = Generator(seed).function("f") + MAIN
    scope = {"Tensor": list}
    exec(text, scope)
    expected = list(scope["main"]([3, 0, 5]))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "random.py"
        path.write_text(text)
        command = [irc, "run", path, "--input", "x=[3,0,5]", "--threads=1", *flags]
        run = subprocess.run(command, capture_output=True, text=True, timeout=300)
    found = [int(number) for number in re.findall(r"= (-?\d+)$", run.stdout, re.MULTILINE)]
    return None if found == expected else f"{text}gives {found}, not {expected} {run.stderr}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("irc")
    parser.add_argument("--first", type=int, default=0, help="seed")
    parser.add_argument("--count", type=int, default=40)
    options = parser.parse_args()
    os.environ["IRJIT_CACHE_DIR"] = ""
    failures = 0
    for seed in range(options.first, options.first + options.count):
        for flags in ([], ["--interpret"]):
            if problem := disagreement(options.irc, seed, flags):
                print(f"seed {seed} {' '.join(flags)}:\n{problem}", flush=True)
                failures += 1
                break
    print(f"{options.count - failures} of {options.count} agree")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
