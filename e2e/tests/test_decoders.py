"""Decoders of the `transformers` library compile with their caches, and give eager's tokens."""

import subprocess

import numpy as np
import pytest
import torch
import transformers
from torch.utils._pytree import tree_leaves

from e2e import decoding
from e2e.programs import LINALG, TOSA
from tools.benchmarks.iree_artifacts import LoadedModel
from torch_mlir_layout import CompileError, compile, export, optimize, runner
from torch_mlir_layout.cli import main
from torch_mlir_layout.failures import ExecutionError
from torch_mlir_layout.mlir.modules import public_functions
from torch_mlir_layout.mlir.signature import Signature
from torch_mlir_layout.runner.compiling import to_vmfb

FLAGS = {"default": [], "O3": ["--iree-opt-level=O3"]}
PROMPT, COUNT = [5, 17, 3], 8
SHARED = {"vocab_size": 100, "bos_token_id": 0, "eos_token_id": 0, "pad_token_id": 0}


def tiny(family, **changes):
    """Large weights make each token depend on those before it."""
    sizes = {
        "gpt2": {"n_layer": 2, "n_embd": 64, "n_head": 4},
        "llama": {
            "num_hidden_layers": 2,
            "hidden_size": 96,
            "num_attention_heads": 6,
            "num_key_value_heads": 2,
            "intermediate_size": 128,
        },
    }[family.replace("mistral", "llama")]
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, initializer_range=0.3, **SHARED, **sizes | changes)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def assert_decodes(step, reference):
    tokens = decoding.decode(step, PROMPT, COUNT)
    assert tokens == decoding.decode(reference, PROMPT, COUNT) and len(set(tokens)) > 2


@pytest.mark.parametrize(("family", "flags"), [("llama", "default"), ("gpt2", "O3")])
def test_a_static_cache_is_state(family, flags):
    model, length = tiny(family), len(PROMPT) + COUNT
    module = compile(decoding.with_static_cache(model, length), output_type=LINALG)
    function = runner.load(module, engine="iree", iree_flags=FLAGS[flags])
    assert_decodes(decoding.static_step(function), decoding.eager_step(model))
    before = dict(function.state)
    with pytest.raises(ExecutionError, match="a cache, that is full"):
        decoding.static_step(function)(1, length)
    np.testing.assert_array_equal(function.state["key_cache_0"][:, :, :-1], before["key_cache_0"][:, :, :-1])


@pytest.mark.slow
@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_keys_are_stored_as_the_matmul_reads_them(family):
    module = compile(decoding.with_static_cache(tiny(family), 40), fold_permutes=False)
    report = optimize(module)
    assert report.state_layouts["key_cache_1"] == (0, 1, 3, 2)
    assert report.state_layouts["value_cache_1"] == (0, 1, 2, 3)
    assert "state key_cache_0 and 1 more in order (0,1,3,2)" in str(report)
    assert report.bytes_after == report.copies_after["broadcast"].bytes == 0
    once = str(module)
    assert optimize(module).state_layouts == report.state_layouts and str(module) == once


@pytest.mark.slow
@pytest.mark.parametrize("tokens", [1, 3])
def test_a_step_allocates_less_than_one_cache(tokens):
    example = {
        "example_input_ids": torch.ones(1, tokens).long(),
        "example_cache_position": torch.arange(tokens),
    }
    model = tiny("llama", head_dim=256, num_hidden_layers=1)
    module = compile(decoding.with_static_cache(model, 1024, **example), output_type=LINALG, verify=True)
    arguments = [kind.zeros(0) for kind in Signature.of(public_functions(module)["main"]).arguments]
    loaded = LoadedModel(to_vmfb(module, ()), arguments)
    before = loaded.peak_bytes()
    loaded.run()
    assert loaded.peak_bytes() - before < arguments[-1].nbytes / 4


@pytest.mark.slow
def test_a_static_cache_on_tosa():
    model = tiny("llama")
    module = compile(decoding.with_static_cache(model, 16), output_type=TOSA, int32_inputs=True)
    function = runner.load(module, engine="tosa")
    assert_decodes(
        lambda token, at: function(np.int32([[token]]), np.int32([at]))[0], decoding.eager_step(model)
    )


@pytest.mark.slow
@pytest.mark.parametrize(("family", "flags"), [("gpt2", "default"), ("llama", "O3")])
def test_a_growing_cache_is_arguments_and_results(family, flags):
    model = tiny(family)
    cache = decoding.example_cache(model)
    module = compile(model, torch.tensor([[1]]), LINALG, cache=cache)
    assert cache.get_seq_length() == 3
    function = runner.load(module, engine="iree", iree_flags=FLAGS[flags])
    assert_decodes(decoding.growing_step(function), decoding.eager_step(model))


@pytest.mark.slow
def test_a_growing_cache_goes_past_a_sliding_window():
    model, token = tiny("mistral", num_hidden_layers=1, sliding_window=5), torch.tensor([[1]])
    module = compile(model, token, LINALG, cache=decoding.example_cache(model), verify=True)
    assert_decodes(decoding.growing_step(runner.load(module, engine="iree")), decoding.eager_step(model))
    with pytest.raises(CompileError, match="shorter than its window of 5"), torch.no_grad():
        compile(model, token, cache=model(token.repeat(1, 6))[1])


@pytest.mark.slow
def test_a_mask_grows_with_the_cache():
    model = tiny("llama", num_hidden_layers=1)
    inputs = {"attention_mask": torch.tensor([[0, 1, 1, 1]]), "cache": decoding.example_cache(model)}
    module = compile(model, torch.tensor([[1]]), LINALG, verify=True, **inputs)
    assert Signature.of(public_functions(module)["main"]).arguments[1].shape == (1, None)


@pytest.mark.slow
def test_only_a_model_that_takes_a_cache_returns_one():
    model, prompt = tiny("gpt2", n_layer=1), torch.tensor([PROMPT])
    first = compile(model, prompt, verify=True, cache=transformers.DynamicCache(config=model.config))
    assert len(public_functions(first)["main"].type.results) == 3
    with pytest.warns(UserWarning, match="returns DynamicCache, which is left out"):
        second = compile(model, prompt, verify=True)
    assert len(public_functions(second)["main"].type.results) == 1


@pytest.mark.slow
def test_whisper_with_the_keys_of_its_encoder():
    torch.manual_seed(0)
    sizes = {"d_model": 32, "decoder_layers": 1, "decoder_attention_heads": 2, "decoder_ffn_dim": 48}
    config = transformers.WhisperConfig(**sizes, **SHARED, init_std=0.5, decoder_start_token_id=1)
    model, encoded = transformers.WhisperForCausalLM(config).eval(), torch.randn(1, 9, 32)

    def empty():
        return transformers.EncoderDecoderCache(transformers.DynamicCache(), transformers.DynamicCache())

    cache = decoding.example_cache(model, encoder_outputs=(encoded,), cache=empty())
    module = compile(model, torch.tensor([[1]]), LINALG, cache=cache, encoder_outputs=(encoded,))
    fixed = [tensor.numpy() for tensor in tree_leaves((cache.cross_attention_cache, encoded))]
    step = decoding.growing_step(runner.load(module, engine="iree"), *fixed)
    assert_decodes(step, decoding.eager_step(model, empty(), encoder_outputs=(encoded,)))


@pytest.mark.slow
def test_a_saved_decoder_becomes_a_file_that_runs(tmp_path):
    model, (saved, binary) = tiny("gpt2", n_layer=1), (str(tmp_path / name) for name in ("m.pt2", "m.vmfb"))
    torch.export.save(decoding.with_static_cache(model, 16), saved)
    assert main(["compile", saved, "-o", binary, "--verify"]) == 0
    assert_decodes(decoding.static_step(runner.load(binary)), decoding.eager_step(model))


@pytest.mark.slow
def test_a_growing_cache_goes_back_to_pytorch_and_through_a_file(tmp_path):
    model, (saved, binary) = tiny("gpt2", n_layer=1), (str(tmp_path / name) for name in ("m.pt2", "m.vmfb"))
    torch.export.save(
        export(model, torch.tensor([[1]]), cache=decoding.example_cache(model), verify=True), saved
    )
    # A fresh process has not registered the class.
    done = subprocess.run(["torch-layout", "compile", saved, "-o", binary], capture_output=True, text=True)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    assert_decodes(decoding.growing_step(runner.load(binary)), decoding.eager_step(model))


def test_a_cache_that_cannot_grow_is_refused():
    model, token = tiny("gpt2", n_layer=1), torch.tensor([[1]])
    with pytest.raises(
        CompileError, match=r"a StaticCache cannot be an argument.*convert_and_export_with_cache"
    ):
        compile(model, token, cache=transformers.StaticCache(model.config, 8))
    with pytest.raises(CompileError, match="needs two positions or more"), torch.no_grad():
        compile(model, token, cache=model(token)[1])
