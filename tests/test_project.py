"""The manual's commands run, and imports point downward."""

import ast
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import fields

import pytest
import yaml
from conftest import ROOT

from pad_cli.options.settings import Settings, options
from pad_cli.tasks import TASKS
from pad_cli.version import __version__

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LAYERS = ["cli", "jobs", "tasks", "io", "learning", "inference", "background", "sound", "model", "numerics"]
LAYERS += ["options", "errors", "version"]
ENGINE = ["learning", "inference", "model", "numerics"]
# In one process, for a process each would be most of the time.
_RUN_CALLS = """
import contextlib
from pad_cli.cli.app import app
for words, target in {calls!r}:
    with open(target, "w", encoding="utf-8") as file, contextlib.redirect_stdout(file):
        try:
            app(words)
        except SystemExit as leaving:
            assert not leaving.code, words
"""


def _blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [p for p in PAGES if _blocks(p, "sh") or _blocks(p, "python")], ids=lambda p: p.name)
def test_the_commands_and_code_of_a_page_run(page, tmp_path):
    """Blocks marked `console` need an installation or a cluster, or take minutes, and are not run."""
    shutil.copytree(ROOT / "sample_audio", tmp_path / "sample_audio")
    calls = []
    for line in "\n".join(_blocks(page, "sh")).replace("\\\n", "").splitlines():
        command, _, target = line.partition(" > ")
        if words := shlex.split(command, comments=True):
            assert words[0] == "pad", "a page's commands must run in any shell"
            calls.append((words[1:], target or "said.txt"))
    script = "\n".join([_RUN_CALLS.format(calls=calls), *_blocks(page, "python")])
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_the_reference_names_every_setting():
    text = (ROOT / "docs" / "options.md").read_text(encoding="utf-8")
    assert [
        f.name for f in fields(Settings) if f"`{f.name}`" not in text and f"--{f.name.replace('_', '-')}" not in text
    ] == []


def test_the_version_is_the_one_to_cite():
    cited = yaml.safe_load((ROOT / "CITATION.cff").read_text(encoding="utf-8"))["version"]
    assert cited == __version__ and f"## {cited}\n" in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")


def test_imports_point_downward():
    for path in (ROOT / "pad_cli").rglob("*.py"):
        layer = path.relative_to(ROOT / "pad_cli").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))) if layer in LAYERS else ():
            if isinstance(node, ast.ImportFrom) and node.module.startswith("pad_cli"):
                for used in node.module.split(".")[1:2] or [alias.name for alias in node.names]:
                    assert LAYERS.index(used) >= LAYERS.index(layer), f"{path} imports {used}"
                    assert not (layer in ENGINE and used == "options"), f"{path} knows the settings"


def test_every_flag_among_the_settings_belongs_to_a_command():
    offered = {name for task in TASKS.values() for name in task.flags}
    assert {name for name, option in options().items() if option.panel} <= offered


def test_the_help_does_not_wait_for_numpy():
    script = "import sys, pad_cli.cli.app; assert 'numpy' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
