"""What a release promises: its public names keep working, and what it stored still opens.

`python -m tests.test_promises` rewrites released/surface.txt. A line there may gain an optional
argument at its end, and must not otherwise change or go. The zips in released/ never change.
"""

import inspect
import re
import zipfile
from importlib import import_module
from pathlib import Path

from minigrad.cli import make_parser
from minigrad.grading import Marker
from tests.grading.helpers import feedback, grades, minigrad

RELEASED = Path(__file__).with_name("released")
PACKAGES = ["", ".nn", ".optim", ".datasets", ".course", ".grading", "_visual"]


def described(name, thing):
    if not (inspect.isfunction(thing) or inspect.isclass(thing)):
        return name
    signature = inspect.signature(thing.__init__ if inspect.isclass(thing) else thing)
    bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    shown = inspect.Signature([p for p in bare if p.name != "self" and p.name[0] != "_"])
    return name + re.sub(r"<class '[\w.]*\.(\w+)'>", r"\1", str(shown))


def surface():
    for package in (import_module(f"minigrad{ending}") for ending in PACKAGES):
        public = {name: getattr(package, name) for name in sorted(package.__all__)}
        for name, thing in public.items():
            yield described(f"{package.__name__}.{name}", thing)
            for owner in getattr(thing, "__mro__", ()):
                listed_elsewhere = owner is not thing and owner.__name__ in public
                if owner.__module__.startswith("minigrad") and not listed_elsewhere:
                    members = sorted(item for item in vars(owner).items() if item[0][0] != "_")
                    yield from (described(f"    .{key}", value) for key, value in members)
    for name, parser in make_parser()._subparsers._group_actions[0].choices.items():
        words = [a.option_strings[-1] if a.option_strings else a.metavar for a in parser._actions]
        yield " ".join(["minigrad", name, *words])


def test_the_public_surface_is_the_recorded_one():
    assert list(surface()) == (RELEASED / "surface.txt").read_text(encoding="utf-8").splitlines()


def test_a_stored_course_of_format_1_opens_whole(tmp_path, monkeypatch):
    """A master, its student copy, two synthetic submissions, and their marked grading folder."""
    zipfile.ZipFile(RELEASED / "grading-1.zip").extractall(tmp_path)
    out = tmp_path / "graded"
    monkeypatch.chdir(tmp_path)

    def assert_whole():
        assert {student: row["score"] for student, row in grades(out).items()} == {
            "right": "9.5",
            "slipped": "6",
        }
        page = feedback(out, "slipped")
        assert all(text in page for text in ("left out dy", "data-trace=", "Say what dy is."))
        assert "Nearly all there." in feedback(out, "right")

    Marker(out).mark("right", "why", 2.5, "Nearly all there.")
    Marker(out).mark("slipped", "nudge-check", None)  # writes this page from the stored files alone
    assert_whole()
    assert minigrad("grade", "hw1.ipynb", "submitted", "--out", "graded").code == 0
    assert_whole()
    assert minigrad("check", "submitted/right.ipynb").code == 0
    assert minigrad("check", "submitted/slipped.ipynb").code == 0


if __name__ == "__main__":
    (RELEASED / "surface.txt").write_text("\n".join(surface()) + "\n", encoding="utf-8")
