"""The one command that measures the published figures again."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]


@pytest.fixture
def figures():
    return runpy.run_path(str(ROOT / "benchmarks" / "figures.py"))


def test_it_runs_the_scripts_that_the_results_name(figures):
    published = (ROOT / "docs" / "results.md").read_text("utf-8").partition("## Measure")[0]
    named = set(re.findall(r"`(?:python benchmarks/)?(\w+\.py)\b", published))
    programs = {line.split()[0] for lines in figures["SECTIONS"].values() for line in lines}
    assert programs | {"figures.py"} == named | {"reads.py", "analogtrain"}
    assert all((ROOT / "benchmarks" / name).is_file() for name in named)


def test_named_sections_run_past_a_failure_and_their_output_is_kept(figures, tmp_path):
    figures["SECTIONS"].update(papers=["analogtrain no-such-command"], speed=["tables.py 200"])
    with pytest.raises(SystemExit, match=r"failed: analogtrain no-such-command$"):
        figures["main"](["papers", "speed", "--out", str(tmp_path)])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["papers.txt", "speed.txt"]
    kept = (tmp_path / "speed.txt").read_text()
    assert kept.startswith("$ tables.py 200\n") and "ms" in kept
