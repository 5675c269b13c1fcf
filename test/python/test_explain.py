"""A report as a table, as JSON and as a picture."""

import json
from dataclasses import replace
from xml.etree import ElementTree

import pytest
import torch
from torch_mlir import ir

from torch_mlir_layout import compile, optimize
from torch_mlir_layout.mlir.locations import Place, place_of
from torch_mlir_layout.mlir.modules import new_context


@torch.library.custom_op("layout_tests::opaque", mutates_args=())
def opaque(x: torch.Tensor) -> torch.Tensor:
    return x.clone()


opaque.register_fake(torch.empty_like)


class Block(torch.nn.Module):
    def forward(self, x):
        return opaque(x.permute(1, 2, 0).relu())


class Network(torch.nn.Module):
    def __init__(self, depth):
        super().__init__()
        self.blocks = torch.nn.Sequential(*(Block() for _ in range(depth)))

    def forward(self, x):
        return self.blocks(opaque(x))[:2].tril().transpose(0, 2).tril()


def report_of(model):
    return optimize(compile(model, torch.randn(4, 4, 4), fold_permutes=False))


def texts_in(svg):
    return [element.text for element in ElementTree.fromstring(svg).iterfind(".//{*}text")]


@pytest.fixture(scope="module")
def report():
    return report_of(Network(3))


def test_json_groups_repeated_layers_largest_first(report):
    document = json.loads(report.to_json())
    blocks, tail = document["permutes"]
    assert (blocks["count"], blocks["bytes"], blocks["total_bytes"]) == (3, 256, 768)
    assert blocks["layers"] == ["blocks.0", "blocks.1", "blocks.2"]
    assert blocks["source"] == f"{__file__}:{Block.forward.__code__.co_firstlineno + 1}"
    assert (tail["count"], tail["shape"], tail["dims"]) == (1, [2, 4, 4], [2, 1, 0])
    assert document["bytes_after"] == 768 + 128
    assert "torch.layout_tests.opaque" in document["ops_without_a_rule"]


def test_table(report):
    table = report.to_table(width=300)
    for phrase in (
        "Permutes: 4 -> 4",
        "is proven minimal",
        "in blocks.*",
        "No rule for torch.layout_tests.opaque",
    ):
        assert phrase in table
    assert table.index("f32[4,4,4]") < table.index("f32[2,4,4]")
    assert report.permutes[0].after.reason in table
    assert max(map(len, report.to_table(width=60).splitlines())) <= 60
    assert "not proven minimal" in str(replace(report, proven_minimal=False))


def test_the_picture_does_not_grow_with_depth(report):
    deep = report_of(Network(12))
    assert deep.to_dot().count("fillcolor") == report.to_dot().count("fillcolor")
    assert any("blocks.*" in text for text in texts_in(deep.to_svg()))


def test_svg_needs_no_program_on_the_path(report, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "Permutes: 4 -> 4" in texts_in(report.to_svg())


def test_names_stay_plain_text(report):
    name = '[red]<b>&amp;"\\N:smile:é'
    location = str(ir.Location.name(name + "\x1b[2J", context=new_context()))
    named = replace(
        report,
        permutes=tuple(replace(permute, location=location) for permute in report.permutes),
        nodes=tuple(replace(node, location=location) for node in report.nodes),
    )
    shown = name + "\\x1b[2J"
    assert shown in named.to_table(width=300)
    assert any(text.startswith(shown) for text in texts_in(named.to_svg()))
    assert json.loads(named.to_json())["permutes"][0]["layers"][0] == name + "\x1b[2J"


@pytest.mark.parametrize(
    ("location", "place"),
    [
        ("loc(unknown)", Place("", "")),
        ('loc("model.mlir":3:8)', Place("", "model.mlir:3")),
        ('loc(fused["a.b"("m.py":7:0), "c"])', Place("a.b", "m.py:7")),
        (
            'loc("fc"(callsite("/x/site-packages/torch/nn/linear.py":9:0 at "m.py":7:0)))',
            Place("fc", "m.py:7"),
        ),
    ],
)
def test_places(location, place):
    assert place_of(location) == place
