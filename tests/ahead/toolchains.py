"""How to build a C program for each platform that this machine can emulate, and how to run it."""

from dataclasses import dataclass, replace
from pathlib import Path

HERE = Path(__file__).resolve().parent
BOARD = HERE.parents[1] / "examples/cortex_m"


@dataclass(frozen=True)
class Toolchain:
    target: str | None = None
    cpu: str | None = None
    compiler: tuple[str, ...] = ("cc",)
    runner: tuple[str, ...] = ()

    def options(self) -> list[str]:
        """For irc compile."""
        given = {"target": self.target, "cpu": self.cpu}
        return [f"--{name}={value}" for name, value in given.items() if value]


def on_linux(target: str, cpu: str, emulated: str) -> Toolchain:
    """`emulated` is the oldest CPU that has the instructions."""
    runner = (f"qemu-{target.split('-')[0]}", "-L", f"/usr/{target}", "-cpu", emulated)
    return Toolchain(target, cpu, (f"{target}-gcc",), runner)


def on_board(cpu: str, fpu: str, board: str, ram: str) -> Toolchain:
    flags = f"-mcpu={cpu} -mfloat-abi=hard -mfpu={fpu} -nostartfiles --specs=rdimon.specs"
    memory = f"-Wl,--gc-sections,-z,noexecstack,--defsym=ram_bytes={ram},--defsym=flash_bytes=4M"
    files = (f"-T{BOARD / 'board.ld'}", str(BOARD / "startup.c"))
    runner = ("qemu-system-arm", "-M", board, "-nographic", "-semihosting", "-kernel")
    compiler = ("arm-none-eabi-gcc", *flags.split(), memory, *files)
    return Toolchain("thumbv7em-none-eabihf", cpu, compiler, runner)


WINDOWS = Toolchain("x86_64-w64-mingw32", None, ("x86_64-w64-mingw32-gcc",), ("wine",))
TOOLCHAINS = {
    "native": Toolchain(),
    "sse2": on_linux("x86_64-linux-gnu", "baseline", "qemu64"),
    "avx2": on_linux("x86_64-linux-gnu", "avx2", "max"),
    "aarch64": on_linux("aarch64-linux-gnu", "baseline", "cortex-a53"),
    "aarch64-dotprod": on_linux("aarch64-linux-gnu", "cortex-a76", "cortex-a76"),
    "aarch64-i8mm": on_linux("aarch64-linux-gnu", "i8mm", "max"),
    "several-on-sse2": on_linux("x86_64-linux-gnu", "avx512,baseline,avx2", "qemu64"),
    "several": Toolchain(cpu="baseline,avx2,avx512"),
    "several-on-dotprod": on_linux("aarch64-linux-gnu", "baseline,dotprod,i8mm", "cortex-a76"),
    "arm": on_linux("arm-linux-gnueabihf", "baseline", "cortex-a9"),
    "arm-vfp3": on_linux("arm-linux-gnueabihf", "vfp3", "cortex-a9,neon=off"),
    "arm-vfp4": on_linux("arm-linux-gnueabihf", "vfp4", "cortex-a7"),
    "windows": WINDOWS,
    "windows-msvc": replace(WINDOWS, target="x86_64-pc-windows-msvc", cpu="avx2"),
    # Node 20 crashes if it collects garbage inside one of its fast calls to WASI.
    "wasm": Toolchain(
        "wasm32-wasi",
        None,
        ("clang-19", "--target=wasm32-wasi", "-Wl,--fatal-warnings"),
        ("node", "--no-warnings", "--no-turbo-fast-api-calls", str(HERE / "run_wasi.mjs")),
    ),
    "cortex-m4": on_board("cortex-m4", "fpv4-sp-d16", "mps2-an386", "4M"),
    "cortex-m4-256k": on_board("cortex-m4", "fpv4-sp-d16", "mps2-an386", "256K"),
    "cortex-m7": on_board("cortex-m7", "fpv5-d16", "mps2-an500", "4M"),
}
