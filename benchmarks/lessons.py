"""Time and peak memory of each lesson, solved, on a fresh kernel: python benchmarks/lessons.py

For one core, run it under `taskset -c 0`. The time includes starting the kernel.
"""

import sys
import tempfile
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from minigrad import course

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"
PEAK = """
import psutil, sys
if sys.platform == "win32":
    print(psutil.Process().memory_info().peak_wset)
else:
    import resource
    unit = 1 if sys.platform == "darwin" else 1024
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit)
"""


def measure(path: Path) -> tuple[float, int]:
    notebook = nbformat.read(path, as_version=4)
    for cell in notebook.cells:
        if cell.id.startswith("answer-"):
            lesson = course.lesson(notebook.metadata.minigrad.lesson)
            cell.source = lesson.solution(cell.id.removeprefix("answer-")).text
    notebook.cells.append(nbformat.v4.new_code_cell(PEAK))
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        NotebookClient(notebook, store_widget_state=False).execute(cwd=folder)
        seconds = time.perf_counter() - start
    return seconds, int("".join(output.text for output in notebook.cells[-1].outputs))


if __name__ == "__main__":
    for path in sorted(NOTEBOOKS.glob("[0-9][0-9]-*.ipynb")):
        if path.name[:2] in sys.argv[1:] or len(sys.argv) == 1:
            seconds, peak = measure(path)
            print(f"{path.stem:32} {seconds:5.1f} s {peak / 1e6:5.0f} MB", flush=True)
