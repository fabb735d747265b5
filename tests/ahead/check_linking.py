"""Links a static library for each platform that cannot be run here, and inspects it for its ABI.

usage: check_linking.py IRC
"""

import re
import sys
import tempfile
from pathlib import Path

import onnx
from check_targets import build_model
from generic_host import execute

# It stands in for the system's libraries too, so any other import fails the link.
HOST = """
#include "net.h"
#define STUB(name) void name(void) __asm__(PREFIX #name); void name(void) {}
#ifdef __APPLE__
#define PREFIX "_"
STUB(bzero) STUB(__bzero) STUB(sysctlbyname)
#else
#define PREFIX ""
STUB(getauxval) STUB(IsProcessorFeaturePresent) STUB(__chkstk) STUB(___chkstk_ms) STUB(_fltused)
#endif
#ifdef __arm__
STUB(__aeabi_uldivmod) STUB(__aeabi_ldivmod) STUB(__aeabi_unwind_cpp_pr0)
STUB(__aeabi_unwind_cpp_pr1) STUB(__aeabi_uidiv) STUB(__aeabi_memclr) STUB(__aeabi_memclr8)
STUB(__aeabi_memcpy) STUB(__aeabi_memset)
#endif
STUB(memcpy) STUB(memmove) STUB(memset)
int start(void) { return (int)net_call_by_name("run", 0); }
"""
COFF = ("-Wl,-entry:start,-subsystem:console", r"RuntimeFunction")
MINGW = ("-Wl,--entry=start", r"RuntimeFunction")
MACH_O = ("-Wl,-dylib,-u,_start", r"Compact Unwind Info|__unwind_info")
ELF = ("-shared -Wl,--no-undefined", r"FDE length")
# The target, a CPU that needs a check, what to link with, and what shows the unwind tables.
PLATFORMS = [
    ("x86_64-pc-windows-msvc", "avx2", *COFF),
    ("aarch64-pc-windows-msvc", "dotprod", *COFF),
    ("aarch64-w64-mingw32", "baseline", *MINGW),
    ("x86_64-apple-macos11", "avx2", *MACH_O),
    ("arm64-apple-macos12.3", "apple-m2", *MACH_O),
    ("arm64-apple-ios15", "dotprod", *MACH_O),
    ("arm64-apple-ios15-simulator", "baseline", *MACH_O),
    ("aarch64-linux-android24", "dotprod", *ELF),
    ("x86_64-linux-android24", "baseline", *ELF),
    ("armv7a-linux-androideabi24", "baseline", ELF[0], "UnwindIndexTable"),
]


def check(irc: Path, folder: Path, target: str, cpu: str, flags: str, unwinding: str) -> None:
    options = [f"--target={target}", f"--cpu={cpu}"]
    execute([irc, "compile", "tiles.onnx", "-o", "net.a", *options], folder)
    link = ["clang-19", f"--target={target}", "-fuse-ld=lld", "-nostdlib", "-ffreestanding"]
    strict = "-Wl,/WX" if "msvc" in target else "-Wl,-fatal_warnings" if "apple" in target else "-w"
    execute(
        [
            *link,
            "-fno-stack-protector",
            strict,
            *flags.split(),
            "host.c",
            "net.a",
            "-o",
            "linked.bin",
        ],
        folder,
    )
    listing = execute(["llvm-readobj-19", "--unwind", "--sections", "linked.bin"], folder)
    assert re.search(unwinding, listing), f"{target} has no unwind tables"
    if target.startswith(("aarch64", "arm64")):
        code = execute(["llvm-objdump-19", "-d", "net.a"], folder)
        assert "fmla" in code and not re.search(r"\b[xw]18\b", code), f"{target} uses x18"
    if "msvc" in target:
        for language in ("/TC", "/TP"):
            rules = ["--driver-mode=cl", f"--target={target}", "/W4", "/WX", "/Zs", language]
            execute(["clang-19", *rules, "/clang:-ffreestanding", "header.c"], folder)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        onnx.save(build_model(), folder / "tiles.onnx")
        (folder / "host.c").write_text(HOST)
        (folder / "header.c").write_text('#include "net.h"\n')
        for platform in PLATFORMS:
            check(Path(sys.argv[1]).resolve(), folder, *platform)
            print(f"{platform[0]}: links")


if __name__ == "__main__":
    main()
