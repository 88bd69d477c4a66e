import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.grading.helpers import minigrad
from tests.grading.synthetic import MASTER, answered

pytestmark = pytest.mark.linux


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    path = tmp_path_factory.mktemp("gradescope") / "autograder.zip"
    done = minigrad("gradescope", MASTER, "--out", path)
    assert done.code == 0, done.err
    return path


def unpack(exported, root):
    with zipfile.ZipFile(exported) as archive:
        archive.extractall(root / "source")
        for name in ("setup.sh", "run_autograder"):
            assert archive.getinfo(name).external_attr >> 16 & 0o111
    (root / "submission").mkdir()


def script(root, name, **variables):
    env = os.environ | {"AUTOGRADER_ROOT": str(root), **variables}
    command = [shutil.which("bash"), root / "source" / name]
    done = subprocess.run(command, env=env, cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def results(root, **variables):
    script(root, "run_autograder", **variables)
    return json.loads((root / "results" / "results.json").read_bytes())


@pytest.fixture
def root(exported, tmp_path):
    """An unpacked autograder, with this Python in place of the one that setup.sh installs."""
    unpack(exported, tmp_path)
    python = tmp_path / "environment" / "bin" / "python"
    python.parent.mkdir(parents=True)
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n', encoding="utf-8")
    python.chmod(0o755)
    return tmp_path


def test_it_grades_as_we_do_and_hides_the_master_without_bubblewrap(root):
    master = root / "source" / "master" / MASTER.name
    work = answered(logaddexp="overflow").insert(f"open({str(master)!r})")
    work.save_as("mine (2).ipynb").hand_in(root / "submission")
    found = results(root, PATH=str(root))  # a PATH without bwrap, as in a container
    assert (found["score"], found["extra_data"]) == (14, {"isolation": "none"})
    assert [(t["score"], t["max_score"]) for t in found["tests"]] == [(5, 5), (5, 5), (4, 6)]
    assert {test["visibility"] for test in found["tests"]} == {"after_published"}
    assert "overflows" in found["tests"][2]["output"]
    assert "FileNotFoundError" in found["output"]
    assert master.read_bytes() == MASTER.read_bytes()


def test_an_unreadable_file_gets_no_score(root):
    (root / "submission" / "hw.ipynb").write_bytes(b"{")
    found = results(root)
    assert "score" not in found
    assert "could not be read" in found["output"]


@pytest.mark.release
def test_setup_builds_an_environment_that_grades(exported, tmp_path):
    unpack(exported, tmp_path)
    script(tmp_path, "setup.sh", PATH=f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}")  # noqa: PTH120
    answered().hand_in(tmp_path / "submission")
    assert results(tmp_path)["score"] == 16
