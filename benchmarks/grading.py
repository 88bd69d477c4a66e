"""`minigrad grade` beside nbgrader's `autograde` and `generate_feedback`, on synthetic submissions.

    python benchmarks/grading.py throughput [--size 60]    both graders, on the same class
    python benchmarks/grading.py accidents                 both graders, one accident a student
    python benchmarks/grading.py scaling [--size 60]       minigrad alone, at 1 and 10 times that

Needs the `dev` extra. Each time is a whole command's, from its start to its exit, into an empty
folder. Both graders first grade one student untimed, so that neither pays for a cold cache.
"""

import argparse
import csv
import os
import platform
import shutil
import sys
import tempfile
import time
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from tests.grading.synthetic import ACCIDENTS, FULL, MASTER, answered, ordinary_class  # noqa: E402

CELL_SECONDS = 10  # for the accidents, where some cells never end
POINTS = {"softsign": 5, "cbrt": 5, "logaddexp": 6}


def timed(folder, *words, check=True, watch=False):
    """Seconds taken, and the peak memory in MB of the command itself and with its kernels."""
    start, own, total = time.perf_counter(), 0, 0
    with tempfile.TemporaryFile() as log:
        command = [sys.executable, "-m", *map(str, words)]
        process = psutil.Popen(command, cwd=folder, stdout=log, stderr=log)
        while watch and process.poll() is None:
            with suppress(psutil.Error):
                size = process.memory_info().rss
                children = sum(child.memory_info().rss for child in process.children(True))
                own, total = max(own, size), max(total, size + children)
            time.sleep(0.5)
        if process.wait() and check:
            log.seek(0)
            sys.exit(f"{' '.join(command)} failed:\n{log.read().decode(errors='replace')[-3000:]}")
    return time.perf_counter() - start, own / 2**20, total / 2**20


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return {row["student_id"]: row for row in csv.DictReader(file)}


class Course:
    """A folder laid out as nbgrader wants it. minigrad reads the very same files."""

    def __init__(self, folder, submissions):
        self.folder, self.name = folder, MASTER.stem
        (folder / "source" / self.name).mkdir(parents=True)
        shutil.copy(MASTER, folder / "source" / self.name)
        for student, work in submissions:
            work.hand_in(folder / "submitted" / student / self.name)

    def minigrad(self, *flags, watch=False):
        words = ("minigrad", "grade", MASTER, "submitted", "--out", "out", *flags)
        return timed(self.folder, *words, watch=watch), read_rows(self.folder / "out/grades.csv")

    def nbgrader(self, command, *flags, check=True):
        return timed(self.folder, "nbgrader", command, self.name, *flags, check=check)[0]

    def nbgrader_scores(self):
        timed(self.folder, "nbgrader", "export")
        return {s: float(row["score"]) for s, row in read_rows(self.folder / "grades.csv").items()}


def graded_by_minigrad(folder, size, watch=False):
    """Grade an ordinary class, and make sure that each planted mistake was named."""
    students = list(ordinary_class(size))
    course = Course(folder, [(student, work) for student, work, _ in students])
    measured, rows = course.minigrad(watch=watch)
    for student, _, mistakes in students:
        row = rows[student]
        assert set(row["mistakes"].split()) == set(mistakes.values()), row
        assert (float(row["score"]) == FULL) == (not mistakes), row
    return course, students, measured


def throughput(folder, size):
    for name, n in (("warm-up", 1), ("class", size)):
        course, students, (ours, _, _) = graded_by_minigrad(folder / name, n)
        course.nbgrader("generate_assignment")
        autograde, feedback = course.nbgrader("autograde"), course.nbgrader("generate_feedback")
    scores = course.nbgrader_scores()
    for student, _, mistakes in students:
        assert scores[student] == FULL - sum(POINTS[key] for key in mistakes), student
    theirs = autograde + feedback
    print(f"{size} submissions, with feedback")
    print(f"  nbgrader  {theirs:7.1f} s  (autograde {autograde:.1f}, feedback {feedback:.1f})")
    print(f"  minigrad  {ours:7.1f} s  {theirs / ours:.1f} times the throughput")
    print(f"  minigrad again, with nothing changed: {course.minigrad()[0][0]:.1f} s")


def accidents(folder, size):
    course = Course(folder, [(name, edit(answered())) for name, (edit, *_) in ACCIDENTS.items()])
    _, rows = course.minigrad("--cell-seconds", CELL_SECONDS)
    course.nbgrader("generate_assignment")
    for name in ACCIDENTS:  # one at a time, since some would stop nbgrader's whole batch
        course.nbgrader(
            "autograde", f"--student={name}", f"--Execute.timeout={CELL_SECONDS}", check=False
        )
    scores = course.nbgrader_scores()
    print(f"{'accident':22} {'deserved':>8} {'minigrad':>9} {'nbgrader':>9}")
    right = {"minigrad": 0, "nbgrader": 0}
    for name, (_, _, deserved) in ACCIDENTS.items():
        got = {"minigrad": float(rows[name]["score"] or "nan"), "nbgrader": scores.get(name, 0.0)}
        right = {grader: n + (got[grader] == deserved) for grader, n in right.items()}
        print(f"{name:22} {deserved:8} {got['minigrad']:9g} {got['nbgrader']:9g}")
    print(f"{f'right, of {len(ACCIDENTS)}':31} {right['minigrad']:9} {right['nbgrader']:9}")


def scaling(folder, size):
    graded_by_minigrad(folder / "warm-up", 1)
    print("submissions  seconds  each  grader's peak MB  with its kernels")
    for n in (size, 10 * size):
        _, _, (seconds, own, total) = graded_by_minigrad(folder / str(n), n, watch=True)
        print(f"{n:11} {seconds:8.1f} {seconds / n:5.2f} {own:17.0f} {total:17.0f}", flush=True)


def main():
    parts = {part.__name__: part for part in (throughput, accidents, scaling)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=parts, nargs="?", default="throughput")
    parser.add_argument("--size", type=int, default=60, help="submissions in the class")
    args = parser.parse_args()
    os.environ["PATH"] += os.pathsep + str(Path(sys.executable).parent)  # nbgrader runs alembic
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # it would slow nbgrader's kernels alone
    print(
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
        f"Python {platform.python_version()}, nbgrader {version('nbgrader')}"
    )
    with tempfile.TemporaryDirectory() as folder:
        parts[args.part](Path(folder), args.size)


if __name__ == "__main__":
    main()
