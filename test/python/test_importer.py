"""Models that the stock importer refuses compile, match eager PyTorch, and stay as they were."""

import numpy as np
import pytest
import torch
import torchvision
import transformers
from torch_mlir.extras.fx_importer import FxImporterHooks

from torch_mlir_layout import compile
from torch_mlir_layout.importer import import_model
from torch_mlir_layout.importer.pytorch.tensors import to_arrays
from torch_mlir_layout.mlir.locations import place_of
from torch_mlir_layout.mlir.modules import find_ops
from torch_mlir_layout.runner import load

TINY = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 4, "intermediate_size": 8}


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def assert_matches_eager(module, model, *args, **kwargs):
    results = load(module)(*to_arrays((args, kwargs)))
    for got, wanted in zip(results, to_arrays(model(*args, **kwargs)), strict=True):
        np.testing.assert_allclose(got.astype(np.float64), wanted.astype(np.float64), atol=1e-4)


class Buffers(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("prefix", torch.randn(2, 3), persistent=False)
        self.register_buffer("rows", torch.tensor([3, 0, 2]))
        self.constant = torch.randn(3)

    def forward(self, x):
        return torch.cat([self.prefix, x, self.prefix])[self.rows] * self.constant


@pytest.mark.parametrize(
    "options", [{}, {"decomposition_table": {}}, {"experimental_support_mutation": True}]
)
def test_buffers_in_lists_and_a_program_that_stays_usable(options):
    model, x = Buffers(), torch.randn(2, 3)
    program = torch.export.export(model, (x,))
    before = str(program), list(program.state_dict)
    assert_matches_eager(compile(program, **options), model, x)
    assert (str(program), list(program.state_dict)) == before
    assert torch.equal(program.module()(x), model(x))


def test_literals_of_every_kind_keep_their_values():
    class Literals(torch.nn.Module):
        def __init__(self):
            super().__init__()
            values = torch.rand(3, 4) * 100
            tensors = [values.to(dtype) for dtype in (torch.bfloat16, torch.half, torch.double, torch.uint8)]
            tensors += [values.t(), values[1:, ::2], values[0, 0], values[:0], values[0, :1].bfloat16()]
            tensors += [values > threshold for threshold in (20, 50, 80)]
            for index, tensor in enumerate(tensors):
                self.register_buffer(f"literal{index}", tensor)

        def forward(self, x):
            return [buffer.double() + x for buffer in self.buffers()]

    model, x = Literals(), torch.tensor(1.0, dtype=torch.double)
    assert_matches_eager(compile(model, x), model, x)


def test_the_module_keeps_its_weights_when_the_model_changes():
    model, x = torch.nn.Linear(3, 2), torch.randn(1, 3)
    module, wanted = compile(model, x), model(x).detach()
    torch.nn.init.zeros_(model.weight)
    np.testing.assert_allclose(load(module)(x.numpy())[0], wanted, atol=1e-6)


def test_keyword_arguments_and_none():
    class Optional(torch.nn.Module):
        def forward(self, x, mask=None, *, bias, mode="plain"):
            return {"sum": x + bias, "mask": mask}

    x, keywords = torch.randn(3), {"bias": torch.randn(3), "mode": "other"}
    assert_matches_eager(compile(Optional(), (x, None), verify=True, **keywords), Optional(), x, **keywords)


def test_the_users_hooks_are_asked_first():
    shapes = []

    class Hooks(FxImporterHooks):
        def resolve_literal(self, importer, literal, info):
            if isinstance(literal, torch.Tensor):
                shapes.append(tuple(literal.shape))

    import_model(torch.nn.Linear(3, 2), torch.randn(1, 3), hooks=Hooks())
    assert sorted(shapes) == [(2,), (2, 3)]


def test_ops_carry_their_layer_and_source_line():
    module = import_model(torch.nn.Sequential(torch.nn.Identity(), Buffers()), torch.randn(2, 3))
    (cat,) = find_ops(module.operation, "torch.aten.cat")
    place = place_of(str(cat.location))
    assert (place.layer, place.source) == ("1", f"{__file__}:{Buffers.forward.__code__.co_firstlineno + 1}")


@pytest.mark.slow
def test_bert():
    model = transformers.BertModel(transformers.BertConfig(**TINY, vocab_size=32)).eval()
    ids, mask = torch.randint(32, (1, 6)), torch.tensor([[1, 1, 1, 1, 0, 0]])
    assert_matches_eager(compile(model, ids, attention_mask=mask), model, ids, attention_mask=mask)


@pytest.mark.slow
def test_llama_with_its_cache_left_out():
    config = transformers.LlamaConfig(**TINY, vocab_size=32, num_key_value_heads=2)
    model, ids = transformers.LlamaForCausalLM(config).eval(), torch.randint(32, (1, 6))
    with pytest.warns(UserWarning, match="DynamicCache, which is left out"):
        module = compile(model, ids)
    assert_matches_eager(module, lambda ids: model(ids).logits, ids)
    assert model(ids).past_key_values is not None


@pytest.mark.slow
def test_wav2vec2_conformer():
    config = transformers.Wav2Vec2ConformerConfig(
        **TINY,
        conv_dim=(8,),
        conv_stride=(2,),
        conv_kernel=(3,),
        num_conv_pos_embeddings=4,
        num_conv_pos_embedding_groups=2,
        conv_depthwise_kernel_size=3,
    )
    model, audio = transformers.Wav2Vec2ConformerModel(config).eval(), torch.randn(1, 32)
    assert_matches_eager(compile(model, audio), model, audio)


@pytest.mark.slow
def test_swin_block():
    block = torchvision.models.swin_transformer.SwinTransformerBlock(8, 2, [2, 2], shift_size=[1, 1]).eval()
    x = torch.randn(1, 4, 4, 8)
    assert_matches_eager(compile(block, x), block, x)


@pytest.mark.parametrize("output_type", ["linalg-on-tensors", "tosa"])
def test_pt2e_with_a_scale_for_each_channel(output_type):
    from torchao.quantization.pt2e import MinMaxObserver, PerChannelMinMaxObserver, quantize_pt2e, quantizer

    def int8(observer, **options):
        return quantizer.QuantizationSpec(torch.int8, observer, quant_min=-128, quant_max=127, **options)

    class Convolutions(quantizer.Quantizer):
        def annotate(self, model):
            for node in model.graph.find_nodes(op="call_function", target=torch.ops.aten.conv2d.default):
                specs = {
                    node.args[0]: int8(MinMaxObserver, qscheme=torch.per_tensor_affine),
                    node.args[1]: int8(PerChannelMinMaxObserver, qscheme=torch.per_channel_affine, ch_axis=0),
                }
                node.meta["quantization_annotation"] = quantizer.QuantizationAnnotation(
                    specs, _annotated=True
                )
            return model

        def validate(self, model):
            pass

    x = torch.randn(1, 3, 5, 5)
    observed = quantize_pt2e.prepare_pt2e(
        torch.export.export(torch.nn.Conv2d(3, 4, 3), (x,)).module(), Convolutions()
    )
    observed(x)
    model = quantize_pt2e.convert_pt2e(observed)
    assert "dequantize_per_channel" in model.code
    assert_matches_eager(compile(model, x, output_type), model, x)
