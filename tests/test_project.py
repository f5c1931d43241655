"""The manual's commands run, and imports point downward."""

import ast
import os
import re
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest
from conftest import ROOT

from pad_cli.settings import Settings

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LAYERS = ["cli", "jobs", "api", "io", "result", "selection", "analysis", "inference", "model", "numerics"]
LAYERS += ["resolve", "settings", "units", "errors", "version"]


def _blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [p for p in PAGES if _blocks(p, "sh") or _blocks(p, "python")], ids=lambda p: p.name)
def test_the_commands_and_code_of_a_page_run(page, tmp_path):
    """Blocks marked `console` need an installation or a cluster, or take minutes, and are not run."""
    (tmp_path / "sample_audio").symlink_to(ROOT / "sample_audio")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for runner, language in ((["bash", "-ec"], "sh"), ([sys.executable, "-c"], "python")):
        script = "\n".join(_blocks(page, language))
        done = subprocess.run([*runner, script], cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()


def test_the_reference_names_every_setting():
    text = (ROOT / "docs" / "options.md").read_text(encoding="utf-8")
    assert [
        f.name for f in fields(Settings) if f"`{f.name}`" not in text and f"--{f.name.replace('_', '-')}" not in text
    ] == []


def test_imports_point_downward():
    for path in (ROOT / "pad_cli").rglob("*.py"):
        layer = path.relative_to(ROOT / "pad_cli").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))) if layer in LAYERS else ():
            if isinstance(node, ast.ImportFrom) and node.module.startswith("pad_cli"):
                for used in node.module.split(".")[1:2] or [alias.name for alias in node.names]:
                    assert LAYERS.index(used) >= LAYERS.index(layer), f"{path} imports {used}"
