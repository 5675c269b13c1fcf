"""The model suite. Libraries load only when a model is built, since each takes seconds to import."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from torch import nn

from . import layers
from .model import Model


def _torchvision(name: str) -> Callable[[], nn.Module]:
    def make() -> nn.Module:
        import torchvision

        return torchvision.models.get_model(name)

    return make


def _timm(name: str, **options: Any) -> Callable[[], nn.Module]:
    def make() -> nn.Module:
        import timm

        return timm.create_model(name, **options)

    return make


def _transformers(
    family: str, head: str = "Model", part: str | None = None, **config: Any
) -> Callable[[], nn.Module]:
    def make() -> nn.Module:
        import transformers

        network = getattr(transformers, family + head)(getattr(transformers, f"{family}Config")(**config))
        return layers.FirstOutput(getattr(network, part) if part else network)

    return make


_wav2vec2 = partial(
    _transformers, "Wav2Vec2", num_hidden_layers=2, feat_extract_norm="layer", do_stable_layer_norm=True
)

_IMAGE = ((1, 3, 224, 224),)
_MEL = ((1, 80, 24),)
# Four new tokens, 16 heads of size 64, and a cache of 1024 keys in 4 heads.
_DECODE = ((1, 4, 1024), (1, 4, 1024, 64), (1, 4, 1024, 64), (1, 1, 4, 1024))

_SUITE = [
    Model("convnextv2_atto", _timm("convnextv2_atto"), _IMAGE, quick=True),
    Model("convnext_tiny", _torchvision("convnext_tiny"), _IMAGE),
    Model("segformer_b0", _transformers("Segformer", head="ForSemanticSegmentation"), _IMAGE),
    Model("swin_t", _torchvision("swin_t"), _IMAGE),
    Model("mobilevit_xxs", _timm("mobilevit_xxs"), ((1, 3, 256, 256),)),
    Model("vit_tiny", _timm("vit_tiny_patch16_224"), _IMAGE),
    Model(
        "wav2vec2",
        _wav2vec2(),
        ((1, 16000),),
        quick=True,
    ),
    # Whisper-tiny's encoder, on 5 seconds of audio.
    Model(
        "whisper_encoder",
        _transformers("Whisper", part="encoder", max_source_positions=250, decoder_layers=1),
        ((1, 80, 500),),
    ),
    # BERT-mini's dimensions.
    Model(
        "bert",
        _transformers(
            "Bert",
            num_hidden_layers=4,
            hidden_size=256,
            num_attention_heads=4,
            intermediate_size=1024,
            vocab_size=2000,
        ),
        ((1, 128),),
        vocabulary=2000,
    ),
    Model(
        "llama_gqa",
        _transformers(
            "Llama",
            num_hidden_layers=2,
            hidden_size=512,
            num_attention_heads=8,
            num_key_value_heads=2,
            intermediate_size=1376,
            vocab_size=2000,
            use_cache=False,
        ),
        ((1, 128),),
        vocabulary=2000,
        quick=True,
    ),
    Model("gqa_decode", partial(layers.GroupedQueryAttention, 16, 64, fused=False), _DECODE, quick=True),
    Model("gqa_decode_sdpa", partial(layers.GroupedQueryAttention, 16, 64, fused=True), _DECODE, quick=True),
    Model("shufflenet_v2", _torchvision("shufflenet_v2_x0_5"), _IMAGE, quick=True),
    Model("shuffle_block", layers.shuffle_block, ((1, 24, 28, 28),), quick=True),
    Model("wavernn_wrapped", partial(layers.WaveRNNUpsampler, channels_last=True), _MEL, quick=True),
    Model("wavernn", layers.WaveRNNUpsampler, _MEL, quick=True),
    Model("resnet18", _torchvision("resnet18"), _IMAGE),
    Model("mobilenet_v2", _torchvision("mobilenet_v2"), _IMAGE),
    # Squeeze-and-excite blocks.
    Model("mobilenet_v3_small", _torchvision("mobilenet_v3_small"), _IMAGE),
    # Concatenates after every pair of convolutions.
    Model("squeezenet", _torchvision("squeezenet1_1"), _IMAGE),
    Model("int8_cnn", layers.small_classifier, ((1, 3, 64, 64),), int8=True, quick=True),
    Model("layer_norm_2d", partial(layers.LayerNorm2d, 96), ((1, 96, 56, 56),), quick=True),
]

MODELS = {model.name: model for model in _SUITE}

_FURTHER = [
    Model("resnet50", _torchvision("resnet50"), _IMAGE),
    Model("efficientnet_b0", _torchvision("efficientnet_b0"), _IMAGE),
    Model("deit_tiny", _timm("deit_tiny_patch16_224"), _IMAGE),
    # MiniLM's dimensions.
    Model(
        "bert_6x384",
        _transformers(
            "Bert",
            num_hidden_layers=6,
            hidden_size=384,
            num_attention_heads=12,
            intermediate_size=1536,
            vocab_size=2000,
        ),
        ((1, 128),),
        vocabulary=2000,
    ),
]
HEADLINE = {
    model.name: model
    for model in (
        *(MODELS[name] for name in ("resnet18", "squeezenet", "mobilenet_v2", "convnextv2_atto")),
        *_FURTHER,
    )
}
"""The models whose speed against ONNX Runtime and OpenVINO the README gives."""

OTHER_NETWORKS = [
    Model("regnet_y_400mf", _torchvision("regnet_y_400mf"), _IMAGE),
    *map(
        MODELS.get,
        ("wav2vec2", "whisper_encoder", "convnext_tiny", "swin_t", "mobilevit_xxs", "shufflenet_v2"),
    ),
]
"""The speed benchmark times these too."""


def _hifigan() -> nn.Module:
    import transformers

    # With the default range of weights, the signal dies out before the last layer.
    config = transformers.SpeechT5HifiGanConfig(upsample_initial_channel=128, initializer_range=0.06)
    return transformers.SpeechT5HifiGan(config)


def _masked_bert() -> nn.Module:
    return layers.WithAttentionMask(HEADLINE["bert_6x384"].make().network)


DYNAMIC = {
    model.name: model
    for model in (
        Model("dynamic_bert", _masked_bert, ((2, 32),), vocabulary=2000, masked=True, dynamic_dims=(0, 1)),
        replace(MODELS["resnet18"], name="dynamic_resnet18", dynamic_dims=(2, 3)),
        Model("dynamic_hifigan", _hifigan, ((1, 64, 80),), dynamic_dims=(1,)),
    )
}
"""The speed benchmark compiles each of these once, and chooses the sizes when it calls them."""

POOLING = [Model(name, _timm(name), ((1, 3, 64, 64),)) for name in ("resnetblur18", "poolformer_s12")]
"""Their reflection pads and group norms reach the passes as indexing."""

NARROW = {
    "wav2vec2": replace(
        MODELS["wav2vec2"],
        make=_wav2vec2(conv_dim=(64,) * 7, hidden_size=128, num_attention_heads=4, intermediate_size=256),
    )
}
"""The same graphs with fewer channels, which the default test run takes in their place."""


def _small(model: Model) -> Model:
    return replace(model, input_shapes=_THUMBNAIL) if model.input_shapes[0][:2] == (1, 3) else model


_THUMBNAIL = ((1, 3, 64, 64),)
_SMALL = [
    *(_small(model) for model in _SUITE if not model.int8),
    Model("vit_tiny", _timm("vit_tiny_patch16_224", img_size=64), _THUMBNAIL),
    Model("regnety_002", _timm("regnety_002"), _THUMBNAIL),
    Model("poolformer_s12", _timm("poolformer_s12"), _THUMBNAIL),
    Model("mobilevitv2_050", _timm("mobilevitv2_050"), ((1, 3, 128, 128),)),
    Model("xcit_nano", _timm("xcit_nano_12_p16_224"), _THUMBNAIL),
    Model("deit_tiny", _timm("deit_tiny_patch16_224", img_size=64), _THUMBNAIL),
]

ON_REFERENCE_MODEL = {model.name: model for model in _SMALL}
"""The float models and a few more, on images small enough for the TOSA reference model."""
