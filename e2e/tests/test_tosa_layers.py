"""The layers of decoders and of speech and video models run on the TOSA reference model, from small files."""

import subprocess

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import transformers
from torch import nn

from e2e.programs import LINALG, TOSA, Function, OnnxProgram, TorchProgram
from torch_mlir_layout import CompileError, Target, compile

RANK_4 = {"layout_target": Target("tosa", max_rank=4)}
torch.manual_seed(0)
R, RANDOM = torch.randn, np.random.default_rng(0)


def floats(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def with_specials(x):
    x.view(-1)[[5, -7]] = torch.tensor([torch.nan, torch.inf])
    return x


def on_a_clip(*layers):
    """Its argument has rank 4."""
    network = nn.Sequential(*layers).eval().requires_grad_(False)
    return lambda x: network(x[None])[0]


def two_clips(x, layer=nn.Conv3d(3, 4, (2, 3, 3), (1, 2, 1), (1, 0, 1)).requires_grad_(False)):  # noqa: B008
    return layer(x.view(2, 3, 5, 6, 7)).flatten(2)


def power_spectrum(x):
    return torch.stft(x, 40, 16, window=torch.hann_window(40), return_complex=True)[..., :-1].abs() ** 2


def spectrum_by_a_given_window(x, window):
    z = torch.stft(x, 16, None, 10, window, False, normalized=True, onesided=False, return_complex=True)
    return torch.view_as_real(z), (z * z.conj()).real, (z.transpose(0, 1) / 3).imag


def positions(*values):
    return torch.tensor(values, dtype=torch.int32)


PROGRAMS = {
    "one position": (
        lambda cache, new, at: cache.index_copy(2, at.long(), new),
        with_specials(R(1, 2, 8, 4)),
        R(1, 2, 1, 4),
        positions(3),
    ),
    "three positions": (
        lambda cache, new, at: cache.index_copy(2, at.long(), new),
        R(2, 2, 8, 4),
        with_specials(R(2, 2, 3, 4)),
        positions(5, 1, 2),
    ),
    "broadcast rows": (
        lambda x, new, at: x.index_put((at.long(),), new),
        R(8, 2, 4),
        R(2, 4),
        positions(5, -1),
    ),
    "a position for each sequence": (
        lambda cache, new, at: torch.ops.aten.index_put(cache, [torch.arange(2), None, at.long()], new),
        R(2, 3, 8, 4),
        R(2, 3, 4),
        positions(5, 1),
    ),
    "power spectrum": (power_spectrum, R(2, 320)),
    "given window": (spectrum_by_a_given_window, R(100), torch.rand(10)),
    "rfft": (lambda x: (torch.fft.rfft(x, 32).abs(), torch.fft.rfft(x, 5, 0, "ortho").imag), R(6, 25)),
    "adaptive average": (nn.AdaptiveAvgPool2d((3, 3)), with_specials(R(1, 3, 7, 8))),
    "adaptive enlargement": (nn.AdaptiveAvgPool2d((7, 2)), R(2, 3, 3, 4)),
    "adaptive maximum": (nn.AdaptiveMaxPool2d((3, 5)), R(1, 3, 7, 8)),
    "adaptive 1-D": (nn.AdaptiveAvgPool1d(3), R(1, 3, 7)),
    "adaptive 3-D": (
        on_a_clip(nn.AdaptiveAvgPool3d((2, 3, 2)), nn.AdaptiveMaxPool3d((1, 2, 2))),
        R(3, 5, 7, 5),
    ),
    "average 3-D": (on_a_clip(nn.AvgPool3d(3, 2, 1, True, False)), with_specials(R(3, 6, 7, 5))),
    "average 3-D by a divisor": (on_a_clip(nn.AvgPool3d((2, 3, 1), divisor_override=5)), R(3, 6, 7, 5)),
    "video": (
        on_a_clip(nn.Conv3d(3, 8, 3, padding=1), nn.ReLU(), nn.MaxPool3d(2), nn.Conv3d(8, 4, (3, 1, 1))),
        R(3, 8, 8, 8),
    ),
    "grouped video": (
        on_a_clip(
            nn.Conv3d(4, 6, 3, (2, 1, 2), 1, (2, 1, 1), 2),
            nn.BatchNorm3d(6),
            nn.Conv3d(6, 6, 3, 1, 1, groups=6),
        ),
        with_specials(R(4, 7, 5, 6)),
    ),
    "transposed video": (on_a_clip(nn.ConvTranspose3d(3, 4, 3, 2, 1)), R(3, 4, 5, 6)),
    "two clips": (two_clips, R(2, 3, 5, 42)),
    "128 groups": (nn.ConvTranspose2d(256, 256, 2, 2, groups=128), R(1, 256, 4, 4)),
    "a cat of 130 matrices": (lambda x: torch.cat([x * factor for factor in range(130)], 1), R(2, 3)),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_at_rank_4(name):
    function, *arguments = PROGRAMS[name]
    TorchProgram(function, tuple(arguments), RANK_4).check(TOSA, 1e-4)


@pytest.mark.parametrize("name", list(PROGRAMS)[:7])
def test_writes_and_spectra_on_linalg(name):
    function, *arguments = PROGRAMS[name]
    TorchProgram(function, tuple(arguments)).check(LINALG, 1e-4)


def recurrent(op, gates, attributes, extras="", directions=1, **weights):
    layer = {"w": floats(directions, 4 * gates, 3), "r": floats(directions, 4 * gates, 4)}
    nodes = f"""every, last = {op}<hidden_size = 4{attributes}>(x, w, r{extras})
        y = Add(every, last)"""
    return OnnxProgram.of(nodes, floats(5, 2, 3), **layer, **weights)


GRAPHS = {
    "GRU": recurrent("GRU", 3, ", linear_before_reset = 1", ", b", b=floats(1, 24)),
    "GRU backwards": recurrent(
        "GRU", 3, ', direction = "reverse", clip = 0.7', ", b, , h", b=floats(1, 24), h=floats(1, 2, 4)
    ),
    "LSTM": recurrent(
        "LSTM",
        4,
        ', direction = "bidirectional"',
        ", b, lengths, h, c, p",
        2,
        b=floats(2, 32),
        lengths=np.int32([5, 3]),
        h=floats(2, 2, 4),
        c=floats(2, 2, 4),
        p=floats(2, 12),
    ),
    "LSTM with coupled gates": recurrent(
        "LSTM",
        4,
        ', input_forget = 1, activations = ["HardSigmoid", "Tanh", "Relu"], '
        "activation_alpha = [0.3], activation_beta = [0.4]",
    ),
    "RNN": recurrent("RNN", 1, ""),
    "STFT": OnnxProgram.of(
        "y = STFT(x, step, window)", floats(2, 50, 1), step=np.int64(5), window=floats(12)
    ),
    "STFT without a window": OnnxProgram.of(
        "y = STFT<onesided = 0>(x, step, , length)", floats(1, 40, 1), step=np.int64(8), length=np.int64(16)
    ),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_onnx(name):
    GRAPHS[name].check(TOSA, 1e-4)


def test_a_recurrent_layer_of_a_dynamic_length_is_refused():
    program = OnnxProgram.of(
        "y = GRU<hidden_size = 4>(x, w, r)",
        floats(5, 1, 3),
        dynamic=[0],
        w=floats(1, 12, 3),
        r=floats(1, 12, 4),
    )
    with pytest.raises(CompileError, match="its length is dynamic; fix it with --shape"):
        program.compiled(TOSA)


def test_a_returned_argument_with_int32_inputs():
    x = torch.arange(10).view(2, 5)
    compile(Function(lambda x: (x.sum(0, True), x)), x, TOSA, int32_inputs=True, verify="tosa")


def file_size(model, x, folder):
    compile(model, x, TOSA, verify="tosa").operation.write_bytecode(str(folder / "m.mlirbc"))
    subprocess.run(
        ["model-converter", "-i", "m.mlirbc", "-o", "m.tosa", "--tosa-flatbuffer"], cwd=folder, check=True
    )
    return (folder / "m.tosa").stat().st_size


@pytest.mark.parametrize(
    "function",
    [
        lambda x: F.scaled_dot_product_attention(*[x.view(1, 2, 256, 64)[..., :8]] * 3, is_causal=True),
        lambda x: x.gather(1, x.argmax(1, True).expand(-1, 128, -1)),
        lambda x: (torch.cat([x, torch.zeros_like(x)]), torch.ones_like(x)),
    ],
)
def test_no_constant_is_as_large_as_an_activation(function, tmp_path):
    x = R(4, 128, 64)
    assert file_size(Function(function), x, tmp_path) < x.nbytes / 8


@pytest.mark.slow
def test_whispers_encoder_is_within_a_tenth_of_its_weights(tmp_path):
    sizes = {"d_model": 128, "encoder_layers": 1, "encoder_attention_heads": 2, "encoder_ffn_dim": 256}
    config = transformers.WhisperConfig(**sizes, max_source_positions=200)
    encoder = transformers.models.whisper.modeling_whisper.WhisperEncoder(config).eval()
    assert file_size(encoder, R(1, 80, 400), tmp_path) <= 1.1 * sum(w.nbytes for w in encoder.parameters())
