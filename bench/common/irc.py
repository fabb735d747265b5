"""Running and timing a model with the irc command."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.common.example import Array, Example, load_arrays, outputs_among
from bench.common.process import execute


@dataclass
class Timing:
    median_ms: float
    first_result_ms: float
    peak_megabytes: float


def input_options(inputs: Mapping[str, object]) -> list[str]:
    return [f"--input={name}={value}" for name, value in inputs.items()]


def saved_input_options(inputs: Mapping[str, Array], folder: Path) -> list[str]:
    for name, array in inputs.items():
        np.save(folder / f"{name}.npy", array)
    return input_options({name: folder / f"{name}.npy" for name in inputs})


@dataclass(frozen=True)
class Irc:
    """In each method, `arguments` are a model's file and the options that give its inputs."""

    path: Path

    def results(self, arguments: Sequence[object]) -> dict[str, Array]:
        """All that `irc run` saves, gradients included."""
        with tempfile.TemporaryDirectory() as folder:
            execute([self.path, "run", *arguments, "--output-dir", folder])
            return load_arrays(Path(folder))

    def outputs(self, arguments: Sequence[object]) -> list[Array]:
        return outputs_among(self.results(arguments))

    def bench(
        self,
        arguments: Sequence[object],
        threads: int | None,
        seconds: float = 0.001,
        wrapper: Sequence[str] = (),
        **environment: str,
    ) -> Timing:
        """`wrapper` is a command that runs irc. With no `threads`, irc uses every CPU."""
        command = [*wrapper, self.path, "bench", *arguments, "--json", f"--seconds={seconds}"]
        command += [f"--threads={threads}"] if threads else []
        output, peak = execute(command, **environment)
        report = json.loads(output)
        return Timing(report["median_ms"], report["compile_ms"], peak)

    def positional_arguments(self, model: Path, example: Example) -> list[object]:
        """Binds an example's inputs in order, since each file format has its own names for them."""
        lines = execute([self.path, "inspect", model])[0].splitlines()
        names = [line.split()[1].rstrip(":") for line in lines if line.split()[:1] == ["input"]]
        return [model, *input_options(dict(zip(names, example.input_files().values())))]
