"""A report as a table, as JSON and as a picture."""

import json
import re
from dataclasses import replace
from graphlib import TopologicalSorter
from xml.etree import ElementTree

import pytest
import torch
from pygraphviz import AGraph
from torch_mlir import ir

from torch_mlir_layout import compile, optimize
from torch_mlir_layout.mlir.locations import Place, place_of
from torch_mlir_layout.mlir.modules import new_context
from torch_mlir_layout.report import Layer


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
        "in blocks.*",
        "opaque: it has no rule",
    ):
        assert phrase in table
    assert table.index("f32[4,4,4]") < table.index("f32[2,4,4]")
    assert report.permutes[0].after.reason in table
    assert max(map(len, report.to_table(width=60).splitlines())) <= 60


def test_layers_without_a_nest_share_a_line_for_each_reason(report):
    layers = [
        *(Layer("linalg.matmul", f"blocks.{i}.fc", "", "matmul-nest", None) for i in range(50)),
        *(Layer("linalg.generic", f"blocks.{i}.norm", "", None, "it gathers") for i in range(50)),
        *(Layer("linalg.generic", "", f"m.py:{i}", None, f"reason {i}") for i in range(9)),
    ]
    lines = replace(report, layers=tuple(layers)).to_table().splitlines()[-10:]
    assert lines[:3] == [
        "Loop nests on IREE: 50 of 109 layers (50 matmul-nest)",
        "No nest for 50 linalg.generic in blocks.*.norm: it gathers.",
        "No nest for 1 linalg.generic in m.py:0: reason 0.",
    ]
    assert lines[-1] == "--json gives 2 more reasons."


def test_the_picture_does_not_grow_with_depth(report):
    deep = report_of(Network(12))
    assert deep.to_dot().count("fillcolor") == report.to_dot().count("fillcolor")
    assert any("blocks.*" in text for text in texts_in(deep.to_svg()))


def test_every_kind_of_copy_and_each_remedy_is_shown():
    class Joined(torch.nn.Module):
        def forward(self, x):
            return torch.cat([x, x.exp()]).permute(2, 1, 0)

    report = report_of(Joined())
    assert report.copies_before["cat"] == report.copies_after["cat"] == (1, 512)
    table, document = report.to_table(width=300), json.loads(report.to_json())
    assert "Cats: 1 -> 1 (512 bytes -> 512 bytes)" in table
    assert document["copies_after"]["cat"] == {"count": 1, "bytes": 512}
    remedy = document["permutes"][0]["remedy"]
    assert "layout" in remedy and f"try: {remedy}" in table


def test_it_leads_with_what_to_try_and_then_claims_nothing(report):
    table = report.to_table(width=300)
    advice = "Worth trying: --pointwise-ops torch.layout_tests.opaque (if it is pointwise)"
    assert table.index(advice) < table.index("Why it stays")
    assert "proven" not in table


def test_with_nothing_to_try_it_says_whether_the_plan_is_minimal():
    class Masked(torch.nn.Module):
        def forward(self, x):
            return opaque(x).tril().permute(1, 2, 0).tril()

    report = optimize(compile(Masked(), torch.randn(4, 4, 4), fold_permutes=False, decomposition_table={}))
    assert report.permutes_after == 1
    assert "the plan is proven minimal" in str(report) and "try" not in str(report)
    assert "not proven minimal" in str(replace(report, proven_minimal=False))


def test_it_advises_the_absorb_level_that_would_remove_a_permute():
    class Mixer(torch.nn.Linear):
        def forward(self, x):
            return super().forward(x.tril().permute(1, 2, 0)).permute(2, 0, 1).tril()

    module = compile(Mixer(4, 4), torch.randn(4, 4, 4), fold_permutes=False, decomposition_table={})
    assert "Worth trying: --absorb all" in str(optimize(module))
    assert optimize(module, absorb="all").permutes_after == 0


def test_the_layout_that_it_advises_is_that_of_the_right_argument():
    class Second(torch.nn.Module):
        def forward(self, x, y):
            return opaque(x + y.permute(1, 2, 0))

    module = compile(Second(), (torch.randn(3, 4, 2), torch.randn(2, 3, 4)), fold_permutes=False)
    assert "Worth trying: --input-layout 1=auto" in str(optimize(module))
    assert optimize(module, input_layouts={1: "auto"}).permutes_after == 0


def test_a_layer_of_a_sequential_has_a_name_and_no_path_inside_pytorch():
    layers = torch.nn.Sequential(torch.nn.ReLU(), torch.nn.PixelUnshuffle(2))
    table = report_of(layers).to_table(width=300)
    assert "in model[1]" in table and "site-packages" not in table


def test_the_picture_keeps_like_ops_apart_and_has_no_loop(report):
    class TwoCats(torch.nn.Module):
        def forward(self, x):
            for _ in range(2):
                x = opaque(opaque(x).permute(1, 2, 0))
                x = torch.cat([x.permute(1, 2, 0), opaque(x.permute(2, 1, 0))]).permute(1, 0, 2)[:, :4]
            return x

    for drawn in (report, report_of(TwoCats())):
        graph = AGraph(string=drawn.to_dot())
        order = TopologicalSorter({node: graph.predecessors(node) for node in graph}).static_order()
        assert len(list(order)) == len(graph)
        counts = [re.search(r"(\d+ )?permute", edge.attr["label"] or "") for edge in graph.edges()]
        assert sum(int(count[1] or 1) for count in counts if count) >= drawn.permutes_after
    assert sum("cat" in node.attr["label"] for node in graph) == 2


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
        ('loc("1"("/x/site-packages/torch/nn/conv.py":9:0))', Place("1", "")),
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
