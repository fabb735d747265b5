"""Child processes: commands, and Python functions that need a process of their own."""

import json
import os
import pkgutil
import signal
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import IO, Any

ROOT = Path(__file__).resolve().parents[2]


class Failure(Exception):
    """An engine stopped, or gave a wrong answer."""


def reset_peak_memory() -> None:
    Path("/proc/self/clear_refs").write_text("5")


def resident_megabytes(field: str = "VmRSS") -> float:
    """This process's resident memory now, or with "VmHWM" at its peak."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def last_words(errors: IO[str]) -> str:
    errors.seek(0)
    return errors.read()[-1000:].strip()


def execute(command: Sequence[object], **environment: str) -> tuple[str, float]:
    """The command's output, and its peak resident memory in megabytes.

    A child's peak starts at its parent's size, so a suite that reports it must not import PyTorch.
    """
    reset_peak_memory()
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=errors, env=os.environ | environment
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise Failure(last_words(errors) or f"exit status {process.returncode}")
        output.seek(0)
        return output.read(), usage.ru_maxrss / 1024


class Worker:
    """A Python process that calls functions on request, and starts with the first one.

    It is stopped between calls, so that its idle threads cannot spin while another engine is timed.
    """

    def __init__(self, **environment: str) -> None:
        self.environment = environment
        self.process: subprocess.Popen[str] | None = None

    def start(self) -> subprocess.Popen[str]:
        self.errors = tempfile.TemporaryFile("w+")
        return subprocess.Popen(
            [sys.executable, "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            env=os.environ | self.environment,
            text=True,
        )

    def call(self, function: str, *arguments: object) -> Any:
        """Calls "module:name". Arguments and the result travel as JSON, and paths as strings."""
        if self.process and self.process.poll() is not None:  # a peer has crashed between calls
            self.close()
        process = self.process = self.process or self.start()
        assert process.stdin and process.stdout
        process.send_signal(signal.SIGCONT)
        print(json.dumps([function, *arguments], default=str), file=process.stdin, flush=True)
        line = process.stdout.readline()
        if not line:
            message = f"exit status {process.wait()}\n{last_words(self.errors)}"
            self.close()
            raise Failure(message)
        process.send_signal(signal.SIGSTOP)
        answer = json.loads(line)
        if "failure" in answer:
            raise Failure(answer["failure"])
        return answer["result"]

    def close(self) -> None:
        """Ends the process. A later call starts a new one."""
        if self.process:
            self.process.send_signal(signal.SIGCONT)
            self.process.communicate()
            self.errors.close()
        self.process = None


def serve() -> None:
    """The worker's side. Whatever a function prints goes to standard error."""
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for function, *arguments in map(json.loads, sys.stdin):
        try:
            answer = {"result": pkgutil.resolve_name(function)(*arguments)}
        except Exception:
            answer = {"failure": traceback.format_exc(limit=-1)[:2000].strip()}
        print(json.dumps(answer), file=answers, flush=True)


def call_apart(function: str, *arguments: object, **environment: str) -> Any:
    """One call in a new process."""
    with closing(Worker(**environment)) as worker:
        return worker.call(function, *arguments)


def export_apart(function: str, folders: Sequence[Path], *arguments: object) -> None:
    """Calls `function(folder, *arguments)` for each folder, all in one new process."""
    with closing(Worker()) as worker:
        for folder in folders:
            print(f"exporting {folder}", file=sys.stderr)
            worker.call(function, folder, *arguments)
