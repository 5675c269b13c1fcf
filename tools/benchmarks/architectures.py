"""Architectures that the suite lacks, with small inputs and few layers, for the survey."""

from typing import Any

import torch
from torch import nn

from e2e.models import Model
from e2e.models.suite import _timm, _torchvision, _transformers


class _Masks(nn.Module):
    """A segmentation network without the dictionary around its result."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.network(x)["out"]


def _detector() -> nn.Module:
    """SSDlite up to its boxes: what follows has sizes that depend on the data."""
    import torchvision

    class Heads(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.ssd = torchvision.models.get_model(
                "ssdlite320_mobilenet_v3_large", weights_backbone=None, num_classes=5
            )

        def forward(self, x: torch.Tensor) -> torch.Tensor:
            return torch.cat(list(self.ssd.head(list(self.ssd.backbone(x).values())).values()), -1)

    return Heads()


def _segmenter() -> nn.Module:
    import torchvision

    return _Masks(torchvision.models.get_model("lraspp_mobilenet_v3_large", weights_backbone=None))


def _image(size: int, batch: int = 1) -> tuple[tuple[int, ...], ...]:
    return ((batch, 3, size, size),)


def _from_timm(name: str, size: int = 64, batch: int = 1, **options: Any) -> Model:
    return Model(name, _timm(name, num_classes=10, **options), _image(size, batch))


def _text(family: str, part: str | None = None, **config: Any) -> Model:
    make = _transformers(family, part=part, vocab_size=200, **config)
    return Model(family.lower(), make, ((1, 24),), vocabulary=200)


def _other(family: str, shape: tuple[int, ...], head: str = "Model", **config: Any) -> Model:
    return Model(family.lower(), _transformers(family, head, **config), (shape,))


_TWO_LAYERS: dict[str, Any] = {
    "num_hidden_layers": 2,
    "hidden_size": 64,
    "num_attention_heads": 4,
    "intermediate_size": 96,
}
_ONE_EACH = (1, 1, 1, 1)

_SURVEY = [
    _from_timm("resnetblur18"),
    _from_timm("poolformer_s12"),
    _from_timm("tresnet_m", layers=_ONE_EACH),
    _from_timm("mixer_s16_224", img_size=64),
    _from_timm("gmlp_ti16_224", img_size=64),
    _from_timm("pvt_v2_b0", depths=_ONE_EACH),
    _from_timm("edgenext_xx_small", depths=(1, 2, 2, 2)),
    _from_timm("levit_128s", 128, batch=2, img_size=128, depth=(1, 1, 1)),
    _from_timm("xcit_nano_12_p16_224", img_size=64, depth=2),
    _from_timm("cait_xxs24_224", img_size=64, depth=2),
    _from_timm("pit_ti_224", img_size=64, depth=(1, 1, 1)),
    _from_timm("coat_lite_tiny", img_size=64, serial_depths=_ONE_EACH),
    _from_timm("focalnet_tiny_srf"),
    _from_timm("davit_tiny", depths=_ONE_EACH, embed_dims=(24, 48, 96, 192)),
    _from_timm("nest_tiny", img_size=64),
    _from_timm("inception_next_atto", depths=_ONE_EACH),
    _from_timm("mobilevitv2_050", 128),
    _from_timm("efficientvit_b0"),
    _from_timm("resnest14d", batch=2),
    _from_timm("eca_resnet33ts"),
    _from_timm("eva02_tiny_patch14_224", 56, img_size=56, depth=2),
    _from_timm("volo_d1_224", img_size=64),
    _from_timm("ghostnet_050"),
    _from_timm("tf_efficientnet_lite0"),
    Model("regnet_y_400mf", _torchvision("regnet_y_400mf"), _image(64)),
    Model("lraspp", _segmenter, _image(64)),
    Model("ssdlite", _detector, _image(96, batch=2)),
    _text("GPT2", n_layer=2, n_embd=64, n_head=4, use_cache=False),
    _text("GPTJ", n_layer=2, n_embd=64, n_head=4, rotary_dim=8, use_cache=False),
    _text("GPTNeoX", **_TWO_LAYERS, use_cache=False),
    _text("T5", part="encoder", num_layers=2, d_model=64, d_kv=16, num_heads=4, d_ff=96),
    _text("DebertaV2", **_TWO_LAYERS, relative_attention=True, pos_att_type=["p2c", "c2p"]),
    _text("ConvBert", **_TWO_LAYERS, embedding_size=64),
    _text("SqueezeBert", **_TWO_LAYERS, embedding_size=64),
    _other("Swin2SR", (1, 3, 16, 16), "ForImageSuperResolution", embed_dim=24, depths=[2], num_heads=[2]),
    _other("GLPN", (1, 3, 64, 64), "ForDepthEstimation", depths=_ONE_EACH),
    _other("Yolos", (1, 3, 64, 96), "ForObjectDetection", **_TWO_LAYERS, image_size=[96, 128]),
    _other("Hubert", (1, 4000), **_TWO_LAYERS, conv_dim=(32,) * 7),
    _other("Wav2Vec2Conformer", (1, 4000), **_TWO_LAYERS, conv_dim=(32,) * 7),
    _other("VideoMAE", (1, 4, 3, 32, 32), **_TWO_LAYERS, image_size=32, num_frames=4),
]

ARCHITECTURES = {model.name: model for model in _SURVEY}
