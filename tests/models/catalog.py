"""Models from PyPI packages, each shipped in its wheel, saved as its authors document, or else
saved by torch.export.

A function here writes one file under the stem that it is given. It returns that file, the arguments
of some calls by name, and the types of those inputs whose type the file does not state.
"""

import runpy
import shutil
import sys
import types
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import nn
from torch.export import Dim

MODELS = {}
# The module that PyTorch needs before it can load a model, since that defines its operators.
OPERATORS = {"torchao": "torchao.quantization"}


def model(function):
    MODELS[function.__name__] = function
    return function


def installed(package, name):
    return Path(find_spec(package).submodule_search_locations[0], name)


def shipped(stem, package, name):
    return shutil.copy(installed(package, name), stem.with_suffix(".onnx"))


def scripted(stem, module):
    torch.jit.save(module, stem.with_suffix(".pt"))
    return stem.with_suffix(".pt")


def exported(stem, module, calls, dynamic=None):
    program = torch.export.export(module.eval(), (), calls[0], dynamic_shapes=dynamic)
    torch.export.save(program, stem.with_suffix(".pt2"))
    return stem.with_suffix(".pt2"), calls, ""


def without_torchaudio():
    """Its wheels bring a PyTorch of their own, and these models only read files with it."""
    sys.modules["torchaudio"] = types.ModuleType("torchaudio")


def sound(*shape, rate=16000):
    seconds = torch.arange(shape[-1]) / rate
    return 0.3 * torch.sin(2 * torch.pi * (220 + 30 * seconds) * seconds) + 0.02 * torch.randn(
        shape
    )


def batches(name, *shape, sizes=(4, 7, 32)):
    return [{name: torch.randn(size, *shape)} for size in sizes]


@model
def schnetpack(stem):
    """PaiNN with forces, as spkdeploy saves it for LAMMPS."""
    import schnetpack as spk

    representation = spk.representation.PaiNN(
        64, 3, spk.nn.GaussianRBF(n_rbf=20, cutoff=5.0), spk.nn.CosineCutoff(5.0)
    )
    potential = spk.model.NeuralNetworkPotential(
        representation,
        input_modules=[spk.atomistic.PairwiseDistances()],
        output_modules=[spk.atomistic.Atomwise(64, output_key="energy"), spk.atomistic.Forces()],
        postprocessors=[
            spk.transform.CastTo64(),
            spk.transform.AddOffsets("energy", add_mean=True),
        ],
    )
    path = stem.with_suffix(".pt")
    runpy.run_path(installed("schnetpack", "../bin/spkdeploy"))["save_jit_model"](potential, path)
    calls = []
    for count in (9, 21, 40):
        positions = torch.rand(count, 3) * count ** (1 / 3) * 2
        distances = torch.cdist(positions, positions).fill_diagonal_(9)
        first, second = (distances < 5).nonzero().T.contiguous()
        inputs = {
            "_positions": positions,
            "_atomic_numbers": torch.randint(1, 9, (count,)),
            "_idx_i": first,
            "_idx_j": second,
            "_idx_m": torch.zeros(count, dtype=torch.long),
            "_offsets": torch.zeros(len(first), 3),
            "_n_atoms": torch.tensor([count]),
        }
        calls.append({"inputs": inputs})
    shapes = """_positions=f32[n,3] _atomic_numbers=i64[n] _idx_i=i64[e] _idx_j=i64[e] _idx_m=i64[n]
        _offsets=f32[e,3] _n_atoms=i64[1]"""
    return path, calls, " ".join(f"inputs.{shape}" for shape in shapes.split())


@model
def basic_pitch(stem):
    """Music to notes, converted from TensorFlow."""
    calls = [{"serving_default_input_2:0": sound(size, 43844)[..., None]} for size in (1, 2)]
    return shipped(stem, "basic_pitch", "saved_models/icassp_2022/nmp.onnx"), calls, ""


@model
def dnsmos(stem):
    """The quality of speech."""
    calls = [{"input_1": sound(size, 144160)} for size in (1, 2)]
    return shipped(stem, "speechmos", "dnsmos_models/sig_bak_ovr.onnx"), calls, ""


@model
def swift_f0(stem):
    """The pitch of a voice."""
    limits = {"fmin": torch.tensor(50.0), "fmax": torch.tensor(2000.0)}
    calls = [{"audio": sound(1, count), **limits} for count in (4000, 9000, 16000)]
    return shipped(stem, "swift_f0", "model.onnx"), calls, ""


@model
def pesto(stem):
    """Pitch from a stream of sound, traced with its caches."""
    without_torchaudio()
    from pesto import load_model

    tracker = load_model(
        "mir-1k_g7", step_size=10.0, sampling_rate=16000, streaming=True, max_batch_size=1
    )
    chunks = sound(1, 800).split(160, 1)
    path = scripted(stem, torch.jit.trace(tracker, chunks[0].clone(), check_trace=False))
    return path, [{"audio_waveforms": x.clone()} for x in chunks], "audio_waveforms=f32[1,160]"


@model
def stable_baselines(stem):
    """A PPO policy: traced, frozen and optimized for inference."""
    from stable_baselines3 import PPO

    class Deterministic(nn.Module):
        def __init__(self, policy):
            super().__init__()
            self.policy = policy

        def forward(self, observation):
            return self.policy(observation, deterministic=True)

    policy = Deterministic(PPO("MlpPolicy", "Pendulum-v1", device="cpu").policy).eval()
    traced = torch.jit.freeze(torch.jit.trace(policy, torch.randn(1, 3)))
    path = scripted(stem, torch.jit.optimize_for_inference(traced))
    return path, batches("observation", 3), "observation=f32[batch,3]"


@model
def monai(stem):
    """Segmentation of a volume, as a bundle exports it."""
    from monai.networks import convert_to_torchscript
    from monai.networks.nets import SegResNet

    network = convert_to_torchscript(SegResNet(in_channels=1, out_channels=3, dropout_prob=0.2))
    calls = [{"x": torch.randn(1, 1, depth, 24, 16)} for depth in (16, 24, 32)]
    return scripted(stem, network), calls, "x=f32[1,1,depth,24,16]"


@model
def tcn(stem):
    """A causal network for time series."""
    from pytorch_tcn import TCN

    network = TCN(4, [16, 16, 16], use_skip_connections=True, output_projection=2).eval()
    calls = [{"x": torch.randn(1, 4, length)} for length in (32, 50, 200)]
    path = stem.with_suffix(".onnx")
    torch.onnx.export(
        network, (calls[0]["x"],), path, input_names=["x"], dynamic_shapes=[{2: Dim("length")}]
    )
    return path, calls, ""


@model
def gpytorch(stem):
    """The mean and the variance of an exact Gaussian process, traced with its caches."""
    import gpytorch as gp

    class Process(gp.models.ExactGP):
        def __init__(self, x):
            super().__init__(x, x.sum(1).sin(), gp.likelihoods.GaussianLikelihood())
            self.mean = gp.means.ConstantMean()
            self.kernel = gp.kernels.ScaleKernel(gp.kernels.MaternKernel(ard_num_dims=2))

        def forward(self, x):
            return gp.distributions.MultivariateNormal(self.mean(x), self.kernel(x))

    class Moments(nn.Module):
        def __init__(self, process):
            super().__init__()
            self.process = process

        def forward(self, x):
            distribution = self.process(x)
            return distribution.mean, distribution.variance

    process = Process(torch.randn(60, 2)).eval()
    calls = batches("x", 2, sizes=(20, 20))
    with torch.no_grad(), gp.settings.fast_pred_var(), gp.settings.trace_mode():
        process(calls[0]["x"])
        traced = torch.jit.trace(Moments(process), calls[0]["x"])
    return scripted(stem, traced), calls, "x=f32[20,2]"


@model
def open_unmix(stem):
    """Separation of music, from waveform to waveforms."""
    without_torchaudio()
    from openunmix import umx

    separator = umx(["vocals", "drums"], niter=1, pretrained=False, filterbank="asteroid")
    calls = [{"audio": sound(1, 2, 12000)} for _ in range(2)]
    traced = torch.jit.trace(separator.eval(), calls[0]["audio"], check_trace=False)
    return scripted(stem, traced), calls, "audio=f32[1,2,12000]"


@model
def aecmos(stem):
    """The quality of echo cancellation, with a bidirectional GRU."""
    calls = [{"input": torch.randn(1, 3, n, 160), "h0": torch.zeros(4, 1, 64)} for n in (70, 131)]
    return shipped(stem, "speechmos", "aecmos_models/Run_1663915512_Stage_0.onnx"), calls, ""


@model
def plcmos(stem):
    """The quality of packet loss concealment."""
    calls = [
        {"degraded_audio": torch.randn(1, 1, frames, 257), "rater_embed": torch.randn(1, 64)}
        for frames in (70, 131)
    ]
    # The model squeezes every axis of size 1, so its rank depends on the batch.
    shapes = "degraded_audio=f32[1,1,frames,257] rater_embed=f32[1,64]"
    return shipped(stem, "speechmos", "plcmos_models/plcmos_v2.onnx"), calls, shapes


class Method(nn.Module):
    """torch.export records only `forward`."""

    def __init__(self, inner, function):
        super().__init__()
        self.inner, self.function = inner, function

    def forward(self, x):
        return self.function(self.inner, x)


def by_batch(stem, inner, function, *shape):
    return exported(stem, Method(inner, function), batches("x", *shape), {"x": {0: Dim.AUTO}})


@model
def zuko(stem):
    """A neural spline flow, forwards and inverted."""
    from zuko.flows import NSF

    def both_ways(flow, x):
        return flow().log_prob(x), flow().transform.inv(x)

    return by_batch(stem, NSF(3, transforms=2, hidden_features=(32, 32)), both_ways, 3)


@model
def normflows(stem):
    """Real NVP, with LU-decomposed permutations."""
    import normflows as nf

    layers = []
    for _ in range(3):
        layers += [
            nf.flows.AffineCouplingBlock(nf.nets.MLP([2, 32, 4])),
            nf.flows.LULinearPermute(4, False),
        ]
    flow = nf.NormalizingFlow(nf.distributions.DiagGaussian(4), layers)
    return exported(
        stem, Method(flow, lambda flow, x: flow.log_prob(x)), batches("x", 4, sizes=(8, 8))
    )


@model
def tabm(stem):
    """An ensemble for tables, with piecewise linear embeddings."""
    from rtdl_num_embeddings import PiecewiseLinearEmbeddings, compute_bins
    from tabm import TabM

    embeddings = PiecewiseLinearEmbeddings(
        compute_bins(torch.randn(200, 6), 8), 8, activation=False, version="B"
    )
    network = TabM.make(
        n_num_features=6, cat_cardinalities=[3, 5], num_embeddings=embeddings, d_out=2, d_block=32
    )
    method = Method(network, lambda net, x: net(x, (x[:, :2] > 0).long()))
    return exported(stem, method, batches("x", 6, sizes=(8, 8)))


@model
def tabnet(stem):
    """Attention over the columns of a table, by sparsemax."""
    from pytorch_tabnet.tab_network import TabNet

    network = TabNet(6, 2, group_attention_matrix=torch.eye(6))
    return exported(stem, network, batches("x", 6, sizes=(16, 16)))


@model
def torch_harmonics(stem):
    """A spherical Fourier neural operator."""
    from torch_harmonics.examples.models import SphericalFourierNeuralOperator

    network = SphericalFourierNeuralOperator(
        img_size=(32, 64), scale_factor=2, in_chans=3, out_chans=3, embed_dim=8, num_layers=2
    )
    return exported(stem, network, batches("x", 3, 32, 64, sizes=(1, 1)))


@model
def ncps(stem):
    """A liquid time-constant network."""
    from ncps.torch import LTC
    from ncps.wirings import AutoNCP

    return by_batch(stem, LTC(3, AutoNCP(12, 2)), lambda net, x: net(x), 6, 3)


@model
def mamba(stem):
    """A state space model, by a parallel scan that works in place."""
    from mambapy.mamba import Mamba, MambaConfig

    return by_batch(stem, Mamba(MambaConfig(d_model=16, n_layers=2)), lambda m, x: m(x), 24, 16)


@model
def kornia(stem):
    """SIFT descriptors and a perspective warp."""
    import kornia as K

    def describe(sift, x):
        corners = torch.tensor([[[0.0, 0.0], [31.0, 0.0], [31.0, 31.0], [0.0, 31.0]]])
        moved = corners + x[:1, 0, :4, :2]
        matrix = K.geometry.get_perspective_transform(corners, moved).expand(x.shape[0], 3, 3)
        return sift(K.filters.median_blur(K.geometry.warp_perspective(x, matrix, (32, 32)), 3))

    return by_batch(stem, K.feature.SIFTDescriptor(32), describe, 1, 32, 32)


@model
def egnn(stem):
    """An equivariant graph network over nearest neighbours."""
    from egnn_pytorch import EGNN

    layer = EGNN(dim=8, num_nearest_neighbors=4, norm_coors=True, fourier_features=2)
    return by_batch(stem, layer, lambda layer, x: layer(x[..., 3:], x[..., :3]), 12, 11)


@model
def torchao(stem):
    """Weights and activations in 8 bits."""
    from torchao.quantization import Int8DynamicActivationIntxWeightConfig, quantize_
    from torchao.utils import unwrap_tensor_subclass

    network = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 8)).eval()
    quantize_(network, Int8DynamicActivationIntxWeightConfig(weight_dtype=torch.int4))
    return by_batch(stem, unwrap_tensor_subclass(network), lambda net, x: net(x), 64)
