"""Runs the examples in README.md and docs/.

A page's `python`, `sh`, `bash` and `shell` blocks run in order, in one empty folder that links to
the repository's folders. Its Python blocks share their variables. A comment on the
line before a block changes what happens to it:

    <!-- not run: installs packages -->   it is skipped
    <!-- file: model.mlir -->             it is saved under that name
    <!-- output -->                       the last block that ran must have printed these words
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch_mlir

from tools import docs

ROOT = Path(__file__).parents[2]
SHELLS = ("sh", "bash", "shell")
BLOCK = re.compile(r"^(?:<!-- ([^\n]*?) -->\n+)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def blocks_of(page):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [block for block in blocks if not block[0].startswith("not run: ")]


ALL_PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PAGES = [
    page for page in ALL_PAGES if any(language in ("python", *SHELLS) for _, language, _ in blocks_of(page))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch, capfd, request):
    for folder in ("e2e", "test", "tools", "docs", "examples"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    if any("model-converter" in code for *_, code in blocks_of(page)):
        request.getfixturevalue("arm_tools")
    if any("from executorch" in code for *_, code in blocks_of(page)):
        pytest.importorskip("executorch")
    # Undoes an example's install() afterwards.
    monkeypatch.setattr(torch_mlir, "compile", None, raising=False)

    variables, printed = {"__name__": "__main__"}, ""
    for comment, language, code in blocks_of(page):
        if comment.startswith("file: "):
            Path(comment.removeprefix("file: ")).write_text(code, encoding="utf-8")
        elif comment == "output":
            assert " ".join(code.split()) in " ".join(printed.split())
        elif language == "python":
            capfd.readouterr()
            exec(compile(code, page.name, "exec"), variables)
            printed = capfd.readouterr().out
        elif language in SHELLS:
            shell = subprocess.run(["bash", "-euo", "pipefail", "-c", code], capture_output=True, text=True)
            assert shell.returncode == 0, f"{code}\n{shell.stderr}"
            printed = shell.stdout


def test_what_is_generated_is_up_to_date():
    for path, text in docs.pages().items():
        assert path.read_text("utf-8") == text, "run: python -m tools.docs"


def test_every_link_leads_somewhere():
    for page in [*ALL_PAGES, ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md"]:
        prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
        for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / file if file else page
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
            assert anchor in ("", *anchors), f"{page.name}: {file}#{anchor}"
