"""Runs a language model in irjit or in llama.cpp, in a worker process."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from bench.common.example import Array, Example
from bench.common.timing import median_milliseconds
from bench.quantized.groups import CAPACITY, EXPORTER, GGUF_FILE

# Takes how many tokens of the cache to keep, and the tokens that follow. Gives the last logits.
Step = Callable[[int, Array], Array]

loaded: list[Callable[[], Array]] = []


def open_irjit(example: Example, threads: int) -> Step:
    import irjit

    module = irjit.Engine(threads=threads).load(example.onnx_file(EXPORTER))
    function = module.function(state={"past_key_values.*": "present.*"})
    mask = np.ones((1, CAPACITY), np.int64)
    return lambda past, tokens: function(tokens, mask[:, : past + tokens.size])[0].ravel()


def open_llama_cpp(example: Example, threads: int, flash_attention: bool) -> Step:
    import llama_cpp

    model = llama_cpp.Llama(
        str(example.folder / GGUF_FILE),
        n_ctx=CAPACITY,
        n_threads=threads,
        n_threads_batch=threads,
        flash_attn=flash_attention,
        verbose=False,
    )

    def step(past: int, tokens: Array) -> Array:
        model.n_tokens = past
        model.eval(tokens[0].tolist())
        logits = llama_cpp.llama_get_logits_ith(model.ctx, -1)
        return np.ctypeslib.as_array(logits, (model.n_vocab(),))

    return step


ENGINES: dict[str, Callable[[Example, int], Step]] = {
    "irjit": open_irjit,
    "llama.cpp": partial(open_llama_cpp, flash_attention=False),
    "llama.cpp with flash attention": partial(open_llama_cpp, flash_attention=True),
}


def load(engine: str, folder: str, threads: int) -> float:
    """Runs the prompt and one more token, which are then ready to be timed. Returns the error."""
    example = Example(Path(folder))
    step = ENGINES[engine](example, threads)
    tokens = example.inputs()["tokens"]
    loaded[:] = partial(step, 0, tokens[:, :-1]), partial(step, tokens.size - 1, tokens[:, -1:])
    return example.error([call().copy() for call in loaded])


def time_loaded(index: int, seconds: float) -> float:
    return median_milliseconds(loaded[index], seconds)
