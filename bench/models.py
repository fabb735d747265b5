"""Checks whole ONNX models: pretrained ones against ONNX Runtime, and others against PyTorch."""

import argparse
import json
import subprocess
import sys
import timeit
import wave
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from suite import EXPORTERS, TOLERANCE, Array, Workload

import irjit

HERE = Path(__file__).resolve().parent
generator = np.random.default_rng(0)


def open_peer(model: Path | bytes, optimizes: bool = True) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    if not optimizes:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # Its threads spin during its calls, as usual, but not during ours.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # By default, its 8-bit products saturate on processors that have AVX2 but not VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(model, options)


class Pair:
    """One model in irjit and in ONNX Runtime. Both get every call."""

    def __init__(self, path: Path) -> None:
        self.engine = irjit.Engine(cache_folder="")
        self.function = self.engine.load(path)
        self.peer = open_peer(path)
        self.error = 0.0  # the largest so far, as a share of the largest expected magnitude
        self.distance = 0.0  # the same, unscaled
        self.inputs: dict[str, Array] = {}  # of the last call

    def __call__(self, **inputs: Array) -> list[Array]:
        self.inputs = inputs
        outputs = arrays_of(self.function(**inputs))
        expected = self.peer.run(None, inputs)
        for ours, theirs in zip(outputs, expected, strict=True):
            self.compare(ours, theirs)
        return outputs

    def compare(self, ours: Array, theirs: Array) -> None:
        distance = np.abs(ours - theirs).max() if ours.shape == theirs.shape else np.inf
        distance = np.nan_to_num(distance, nan=np.inf)
        self.distance = max(self.distance, distance)
        self.error = max(self.error, distance / np.abs(theirs).max())

    def times(self) -> list[float]:
        """Milliseconds for the last call, here and in ONNX Runtime: the best of a few turns."""
        calls = [lambda: self.function(**self.inputs), lambda: self.peer.run(None, self.inputs)]
        turns = [[min(timeit.repeat(call, number=1, repeat=2)) for call in calls] for _ in range(2)]
        return [1e3 * min(column) for column in zip(*turns)]

    @property
    def compilations(self) -> int:
        return self.engine.statistics.compilations

    def report(self, name: str, is_right: bool | None = None) -> bool:
        is_right = self.error <= TOLERANCE if is_right is None else is_right
        name += " (interpreted)" if self.engine.statistics.interpreted_calls else ""
        ours, theirs = self.times()
        figures = f"{self.distance:.1e} | {self.error:.1e} | {self.compilations}"
        figures += f" | {ours:.1f} | {theirs:.1f}"
        print(f"| {name} | {figures} | {'ok' if is_right else 'WRONG'} |", flush=True)
        return is_right


def arrays_of(results: object) -> list[Array]:
    return [np.asarray(item) for item in (results if isinstance(results, tuple) else [results])]


def normal(*shape: int) -> Array:
    return generator.standard_normal(shape, np.float32)


def tokens(batch: int, length: int) -> Array:
    return generator.integers(1000, 20000, (batch, length))


def sentences() -> Iterator[dict[str, Array]]:
    for batch in (1, 4):
        for length in (7, 33, 128):
            mask = np.ones((batch, length), np.int64)
            mask[1:, length // 2 :] = 0
            ids = tokens(batch, length)
            yield {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * mask}


def minilm(folder: Path) -> bool:
    model = Pair(folder / "model.onnx")
    for inputs in sentences():
        model(**inputs)
    return model.report(folder.name, model.distance <= 1e-4 and model.compilations <= 3)


def check_between_quantizers(folder: Path) -> bool:
    """Gives each quantizer ONNX Runtime's own activation, and compares ours with that."""
    model = onnx.load(folder / "model.onnx")
    graph = model.graph
    quantizers = [node for node in graph.node if node.op_type == "DynamicQuantizeLinear"]
    graph.output.extend(onnx.ValueInfoProto(name=node.input[0]) for node in quantizers)
    probe = open_peer(model.SerializeToString())
    for index, node in enumerate(quantizers):
        node.input[0] = f"given_{index}"
        shape = [*(size.dim_param for size in graph.input[0].type.tensor_type.shape.dim), None]
        port = onnx.helper.make_tensor_value_info(node.input[0], onnx.TensorProto.FLOAT, shape)
        graph.input.append(port)
    onnx.save(model, folder / "cut.onnx")
    cut = Pair(folder / "cut.onnx")
    for inputs in sentences():
        activations = probe.run(None, inputs)[-len(quantizers) :]
        cut(**inputs, **{f"given_{index}": array for index, array in enumerate(activations)})
    return cut.report(f"{folder.name}, between quantizers")


def minilm_int8(folder: Path) -> bool:
    """A last bit that tips one rounding grows from layer to layer, until it is as large as the
    error of quantizing. So the whole model is held to twice what ONNX Runtime differs from itself
    when it does not optimize, and its parts to the usual tolerance."""
    model = Pair(folder / "model.onnx")
    plain = open_peer(folder / "model.onnx", optimizes=False)
    ours, theirs = [], []
    for inputs in sentences():
        expected = model.peer.run(None, inputs)[0]
        ours.append(np.linalg.norm(model(**inputs)[0] - expected) / np.linalg.norm(expected))
        theirs.append(
            np.linalg.norm(plain.run(None, inputs)[0] - expected) / np.linalg.norm(expected)
        )
    name = (
        f"{folder.name}, off by {max(ours):.1%}, and ONNX Runtime from itself by {max(theirs):.1%}"
    )
    return model.report(name, max(ours) <= 2 * max(theirs)) & check_between_quantizers(folder)


def resnet18(folder: Path) -> bool:
    model = Pair(folder / "model.onnx")
    pytorch = np.load(folder / "pytorch.npz")
    model.compare(model(images=pytorch["images"])[0], pytorch["logits"])
    for shape in [(3, 3, 97, 160), (1, 3, 256, 256), (1, 3, 224, 224)]:
        model(images=normal(*shape))
    return model.report(folder.name, model.distance <= 1e-3)


def distilgpt2(folder: Path) -> bool:
    model = Pair(folder / "model.onnx")
    names = [port.name for port in model.peer.get_inputs()[2:]]
    cache = [normal(1, 12, 0, 64)] * len(names)
    ids = np.array([[7454, 2402, 257, 640]])  # Once upon a time
    for _ in range(50):
        mask = np.ones((1, cache[0].shape[2] + ids.shape[1]), np.int64)
        logits, *cache = model(input_ids=ids, attention_mask=mask, **dict(zip(names, cache)))
        ids = logits[:, -1:].argmax(2)
    return model.report(folder.name)


def decode(folder: Path, encodings: list[Array], first_token: int) -> bool:
    model = Pair(folder / "decoder.onnx")
    for encoded in encodings:
        ids = np.full((len(encoded), 1), first_token)
        for _ in range(5):
            logits = model(input_ids=ids, encoded=encoded)[0]
            ids = np.concatenate([ids, logits[:, -1:].argmax(2)], 1)
    return model.report(f"{folder.name}, decoder")


def whisper_tiny(folder: Path) -> bool:
    model = Pair(folder / "model.onnx")
    encodings = [model(features=normal(batch, 80, 3000) / 2)[0] for batch in (3, 2, 1)]
    return model.report(f"{folder.name}, encoder") & decode(folder, encodings[1:], 50258)


def t5_small(folder: Path) -> bool:
    model = Pair(folder / "model.onnx")
    encodings = [model(input_ids=tokens(*shape))[0] for shape in [(1, 9), (3, 20), (2, 150)]]
    return model.report(f"{folder.name}, encoder") & decode(folder, encodings, 0)


def vit_base(folder: Path) -> bool:
    model = Pair(folder / "model.onnx")
    for batch in (3, 2, 1):
        model(images=normal(batch, 3, 224, 224))
    return model.report(folder.name)


def detr_resnet50(folder: Path) -> bool:
    model = Pair(folder / "model.onnx")
    for shape in [(2, 3, 96, 128), (1, 3, 201, 155), (1, 3, 320, 480)]:
        model(images=normal(*shape))
    return model.report(folder.name)


def piper(folder: Path) -> bool:
    """The two scales of noise are zero, so that both engines say the same."""
    voice = json.loads((folder / "voice.json").read_text())
    model = Pair(folder / "model.onnx")
    sounds = []
    for phonemes in [
        "həlˈoʊ.",
        "ðɪs vˈɔɪs ɪz kəmpˈaɪld.",
        "ænd ɪt ɹˈʌnz ˌɔn ˈɛni lˈɛŋθ ʌv tˈɛkst.",
    ]:
        ids = [voice["phoneme_id_map"][symbol][0] for symbol in "_".join(f"^{phonemes}$")]
        scales = np.array([0, 1, 0], np.float32)
        sounds += model(input=np.array([ids]), input_lengths=np.array([len(ids)]), scales=scales)
    with wave.open(str(folder / "speech.wav"), "wb") as file:
        file.setparams((1, 2, voice["audio"]["sample_rate"], 0, "NONE", ""))
        for sound in sounds:
            file.writeframes((sound.clip(-1, 1) * 32767).astype("<i2").tobytes())
    return model.report(folder.name)


PRETRAINED: list[Callable[[Path], bool]] = [
    *(minilm, minilm_int8, resnet18, distilgpt2, whisper_tiny, t5_small, vit_base, detr_resnet50),
    piper,
]


def export(script: str, folder: Path, *names: str) -> None:
    subprocess.run([sys.executable, HERE / script, folder, *names], stdout=sys.stderr, check=True)


def check_pretrained(check: Callable[[Path], bool], folder: Path) -> bool:
    if not (folder / "model.onnx").exists():
        export("models_pretrained.py", folder.parent, folder.name)
    try:
        return check(folder)
    except irjit.Error as error:
        print(f"{folder.name}: {error}", flush=True)
        return False


def resized(array: Array) -> Array:
    """One more item in the batch, and a shorter text or sound."""
    grown = np.concatenate([array, array[:1]])
    return grown[:, :-2].copy() if array.ndim == 2 else grown


def check_architecture(workload: Workload, exporter: str) -> bool:
    """Against PyTorch at the sizes of the export, and against ONNX Runtime at others."""
    inputs = {name: np.load(path) for name, path in workload.inputs().items()}
    try:
        model = Pair(workload.model(exporter))
        error = workload.error(model(**inputs))
        model(**{name: resized(array) for name, array in inputs.items()})
    except irjit.Error as failure:
        print(f"{workload.name}, {exporter}: {failure}", flush=True)
        return False
    model.error = max(model.error, error)
    return model.report(f"{workload.name}, {exporter}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="models, 'pretrained' or 'architectures'")
    parser.add_argument("--models", type=Path, default=HERE.parent / "build" / "models")
    options = parser.parse_args()
    wanted = set(options.names or ["pretrained", "architectures"])
    verdicts = []
    print("| model | largest difference | as a share | compilations | ms | ONNX Runtime's | |")
    for check in PRETRAINED:
        if wanted & {"pretrained", check.__name__}:
            verdicts.append(check_pretrained(check, options.models / "pretrained" / check.__name__))
    root = options.models / "architectures"
    if "architectures" in wanted:
        export("models_architectures.py", root)
    for folder in sorted(root.glob("*")):
        if wanted & {"architectures", folder.name}:
            workload = Workload(folder)
            exporters = [exporter for exporter in EXPORTERS if workload.model(exporter).exists()]
            verdicts += [check_architecture(workload, exporter) for exporter in exporters]
    print(f"{sum(verdicts)} of {len(verdicts)} match")
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
