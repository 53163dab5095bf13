import json
import os
from pathlib import Path
from types import SimpleNamespace

# Before NumPy loads: the matrices are small, and tests run side by side.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import settings

from analogtrain.cli import main
from analogtrain.methods.twin import tuning

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def home_for_shared_fixtures(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ANALOGTRAIN_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(autouse=True, scope="session")
def bytecode_for_commands():
    """Each command would else compile the whole package again. Git ignores the bytecode."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        yield


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch):
    """No test sees what the user, or another test, has left in analogtrain's own folder."""
    monkeypatch.setenv("ANALOGTRAIN_HOME", str(tmp_path_factory.mktemp("home")))


@pytest.fixture
def brief_searches(monkeypatch):
    """Where no weights meet the goal, `twin` searches ever harder, which few tests are about."""
    monkeypatch.setattr(tuning, "MOST_EFFORT", 1)
    brief = (30, 0.15, 0.8), (16, 0.045, 0.6)
    monkeypatch.setattr(tuning, "PACES", dict.fromkeys(tuning.PACES, brief))


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert ended.value.code == status, err
        return SimpleNamespace(out=out, err=err, json=json.loads(out) if out[:1] == "{" else None)

    return run


@pytest.fixture
def awkward(cli):
    """Train the run `run` on a table whose names and labels look like code. Returns the labels."""
    labels = ["</td><script>alert(1)</script>", "=SUM(A1)", r"é $\frac$ */ 赤"]
    rows = [f"{100 * (n % 3) + n},{n % 7},{labels[n % 3]}" for n in range(30)]
    Path("odd.csv").write_text("\n".join(["@width,<i>$x^$,kind", *rows]), "utf-8")
    cli("train", "--data", "odd.csv", "--method", "ibro", "--out", "run")
    return labels


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    return _failed_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _failed_if_skipped((yield))


def _failed_if_skipped(report):
    """CI installs everything, so there a skip means that something went untested."""
    if report.skipped and os.environ.get("ANALOGTRAIN_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"skipped: {report.longrepr}"
    return report


def pytest_xdist_auto_num_workers():
    """One more than the cores, since many tests wait on a link."""
    return (os.cpu_count() or 1) + 1
