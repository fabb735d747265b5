"""Makes sure that Inductor, the default back end of torch.compile, is a fair peer."""

import sys
from pathlib import Path


def inductor_environment() -> dict[str, str]:
    """Unless conda's SLEEF is loaded first, Inductor silently emits scalar code."""
    sleef = Path(sys.base_prefix) / "lib" / "libsleef.so.3"
    return {"LD_PRELOAD": str(sleef)} if sleef.exists() else {}


def require_vectorizing_inductor() -> None:
    from torch._inductor.cpu_vec_isa import pick_vec_isa

    if not pick_vec_isa():
        raise RuntimeError("torch.compile cannot emit vector code here, so it is no fair peer")
