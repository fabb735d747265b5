"""For each model, a function of the same name that calls it at several sizes, as a host would."""

import json
import wave
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx

from bench.common.example import Array
from bench.common.onnx_pair import Pair, Verdict, open_peer

generator = np.random.default_rng(0)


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


def minilm(folder: Path) -> Iterator[Verdict]:
    model = Pair(folder / "model.onnx")
    for inputs in sentences():
        model(**inputs)
    yield model.verdict(folder.name, model.distance <= 1e-4 and model.compilations <= 3)


def check_between_quantizers(folder: Path) -> Iterator[Verdict]:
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
    yield cut.verdict(f"{folder.name}, between quantizers")


def minilm_int8(folder: Path) -> Iterator[Verdict]:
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
    yield model.verdict(name, max(ours) <= 2 * max(theirs))
    yield from check_between_quantizers(folder)


def resnet18(folder: Path) -> Iterator[Verdict]:
    model = Pair(folder / "model.onnx")
    pytorch = np.load(folder / "pytorch.npz")
    model.compare(model(images=pytorch["images"])[0], pytorch["logits"])
    for shape in [(3, 3, 97, 160), (1, 3, 256, 256), (1, 3, 224, 224)]:
        model(images=normal(*shape))
    yield model.verdict(folder.name, model.distance <= 1e-3)


def distilgpt2(folder: Path) -> Iterator[Verdict]:
    model = Pair(folder / "model.onnx")
    names = [port.name for port in model.peer.get_inputs()[2:]]
    cache = [normal(1, 12, 0, 64)] * len(names)
    ids = np.array([[7454, 2402, 257, 640]])  # Once upon a time
    for _ in range(50):
        mask = np.ones((1, cache[0].shape[2] + ids.shape[1]), np.int64)
        logits, *cache = model(input_ids=ids, attention_mask=mask, **dict(zip(names, cache)))
        ids = logits[:, -1:].argmax(2)
    yield model.verdict(folder.name)


def decode(folder: Path, encodings: list[Array], first_token: int) -> Iterator[Verdict]:
    model = Pair(folder / "decoder.onnx")
    for encoded in encodings:
        ids = np.full((len(encoded), 1), first_token)
        for _ in range(5):
            logits = model(input_ids=ids, encoded=encoded)[0]
            ids = np.concatenate([ids, logits[:, -1:].argmax(2)], 1)
    yield model.verdict(f"{folder.name}, decoder")


def whisper_tiny(folder: Path) -> Iterator[Verdict]:
    model = Pair(folder / "model.onnx")
    encodings = [model(features=normal(batch, 80, 3000) / 2)[0] for batch in (3, 2, 1)]
    yield model.verdict(f"{folder.name}, encoder")
    yield from decode(folder, encodings[1:], 50258)


def t5_small(folder: Path) -> Iterator[Verdict]:
    model = Pair(folder / "model.onnx")
    encodings = [model(input_ids=tokens(*shape))[0] for shape in [(1, 9), (3, 20), (2, 150)]]
    yield model.verdict(f"{folder.name}, encoder")
    yield from decode(folder, encodings, 0)


def vit_base(folder: Path) -> Iterator[Verdict]:
    model = Pair(folder / "model.onnx")
    for batch in (3, 2, 1):
        model(images=normal(batch, 3, 224, 224))
    yield model.verdict(folder.name)


def detr_resnet50(folder: Path) -> Iterator[Verdict]:
    model = Pair(folder / "model.onnx")
    for shape in [(2, 3, 96, 128), (1, 3, 201, 155), (1, 3, 320, 480)]:
        model(images=normal(*shape))
    yield model.verdict(folder.name)


def piper(folder: Path) -> Iterator[Verdict]:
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
    yield model.verdict(folder.name)
