"""Compares generated programs with real Python and eager PyTorch, interpreted and compiled.

Each is loaded once and called several times. A refusal that points at a line is no failure, but
there may not be many. The JIT must compile most programs whole, leaving aside those that change the
structure of a global, which it interprets by design."""

import argparse
import collections
import sys
import warnings

import irjit
import torch
from outcomes import (
    Unusable,
    Verdict,
    changes_structure_of_globals,
    compare,
    may_round,
    run_in_python,
)
from programs import generate
from shrink import shrink

# As shares of all programs.
MOST_REFUSED = 0.15
MOST_REFUSED_FOR_ONE_CAUSE = 0.05
MOST_ROUNDED = 0.01
MOST_UNUSABLE = 0.05
MOST_RAISING = 0.15
# Of the programs that the JIT is given.
FEWEST_COMPILABLE = 0.35
# Of the compilable ones.
FEWEST_NATIVE = 0.7


class Run:
    def __init__(self, options):
        self.options = options
        self.engines = {
            "interpreted": irjit.Engine(interpret=True, threads=1),
            "compiled": irjit.Engine(threads=1, cache_folder=""),
        }
        self.counts = collections.Counter()
        self.causes = {"fails": collections.Counter(), "refused": collections.Counter()}

    def judge(self, mode, program, outcomes):
        verdict = compare(self.engines[mode], program, outcomes)
        if verdict.cause == "wrong value" and may_round(program):
            return Verdict("rounded")
        return verdict

    def check(self, seed):
        program = generate(seed)
        try:
            outcomes = run_in_python(program)
        except Unusable:
            self.counts["unusable"] += 1
            return
        self.counts["raising"] += isinstance(outcomes[-1], Exception)
        mode = "interpreted"
        verdict = self.judge(mode, program, outcomes)
        if verdict.kind == "agrees" and seed % self.options.compile_every == 0:
            mode = "compiled"
            before = self.engines[mode].statistics
            verdict = self.judge(mode, program, outcomes)
            after = self.engines[mode].statistics
            # The first call that writes a global tensor is interpreted, and later ones are not.
            allowed = 1 if len(outcomes) > 1 else 0
            is_native = after.interpreted_calls - before.interpreted_calls <= allowed
            self.counts["given to the JIT"] += 1
            if not changes_structure_of_globals(program):
                self.counts["compilable"] += 1
                self.counts["native"] += is_native and after.compilations > before.compilations
        self.counts[verdict.kind] += 1
        if verdict.kind in self.causes:
            self.causes[verdict.kind][verdict.cause] += 1
            self.report(seed, mode, program, verdict)

    def report(self, seed, mode, program, verdict):
        is_first = self.causes[verdict.kind][verdict.cause] == 1
        if verdict.kind == "refused" and not (self.options.refusals and is_first):
            return

        def verdict_of(candidate):
            try:
                return self.judge(mode, candidate, run_in_python(candidate))
            except Unusable:
                return Verdict("unusable")

        if self.counts["shrunk"] < self.options.shrink:
            self.counts["shrunk"] += 1
            tries = 2000 if mode == "interpreted" else 250
            program = shrink(program, lambda at: verdict_of(at).cause == verdict.cause, tries)
            print(f"\nseed {seed}, {mode}, {verdict.kind}: {verdict_of(program).detail}")
            print(program.text, *(f"# {call}" for call in program.calls), sep="\n")
        else:
            print(f"seed {seed}, {mode}, {verdict.kind}: {verdict.cause}")
        sys.stdout.flush()

    def complaints(self):
        total, counts = self.options.count, self.counts
        if counts["fails"]:
            yield f"{counts['fails']} programs fail"
        limits = {
            "refused": MOST_REFUSED,
            "rounded": MOST_ROUNDED,
            "unusable": MOST_UNUSABLE,
            "raising": MOST_RAISING,
        }
        # A handful of programs say nothing about shares.
        for name, share in limits.items():
            if counts[name] > share * max(total, 100):
                yield f"more than {share:.0%} of the programs are {name}"
        for cause, count in self.causes["refused"].items():
            if count > MOST_REFUSED_FOR_ONE_CAUSE * max(total, 100):
                yield f"more than {MOST_REFUSED_FOR_ONE_CAUSE:.0%} are refused as {cause}"
        if total // self.options.compile_every < 20:
            return
        if counts["compilable"] <= FEWEST_COMPILABLE * counts["given to the JIT"]:
            yield f"under {FEWEST_COMPILABLE:.0%} of the JIT's programs could be compiled"
        if counts["native"] <= FEWEST_NATIVE * counts["compilable"]:
            yield f"the JIT has compiled under {FEWEST_NATIVE:.0%} of the compilable programs whole"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, help="how many programs to run")
    parser.add_argument("--compile-every", type=int, default=1, metavar="N", help="for the JIT")
    parser.add_argument("--shrink", type=int, default=10, metavar="N", help="programs at most")
    parser.add_argument("--refusals", action="store_true", help="shrink one of each cause too")
    parser.add_argument("--print", action="store_true", help="print each program before it runs")
    options = parser.parse_args()
    torch.set_num_threads(1)
    warnings.filterwarnings("ignore", module="model")
    warnings.simplefilter("ignore", SyntaxWarning)
    run = Run(options)
    for seed in range(options.first, options.first + options.count):
        if options.print:
            print(f"# seed {seed}\n{generate(seed).text}", flush=True)
        run.check(seed)
    print("\n" + ", ".join(f"{count} {name}" for name, count in run.counts.most_common()))
    for kind, causes in run.causes.items():
        for cause, count in causes.most_common():
            print(f"{count:6} {kind}: {cause}")
    sys.exit("\n".join(run.complaints()) or None)


if __name__ == "__main__":
    main()
