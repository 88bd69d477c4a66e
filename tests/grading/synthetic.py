"""Synthetic submissions for masters/gradient-rules.ipynb. The benchmark uses them too."""

import copy
import json
import random
from pathlib import Path

ROOT = Path(__file__).parents[2]
MASTER = ROOT / "masters" / "gradient-rules.ipynb"
RELEASED = ROOT / "notebooks" / "assignments" / "gradient-rules.ipynb"
FULL = 16  # the automatic points
STUB = "# YOUR CODE HERE\n    raise NotImplementedError()"

CBRT = 'cbrt_rule = mg.GradConfig("Cbrt", lambda dy, s: {{"x": lambda: {}}}, (), ("y",))'
LOGADDEXP = """def shares(dy, s):
    return {{"a": lambda: {}, "b": lambda: {}}}


logaddexp_rule = mg.GradConfig("LogAddExp", shares, ("a", "b"))"""
PLAIN_SHARE = "dy * mg.exp(s.{}) / (mg.exp(s.a) + mg.exp(s.b))"

# For each answer cell: the mistake that should be named (None for a right answer), and the code.
ANSWERS = {
    "softsign": {
        None: "return dy / (1 + mg.abs(saved.x)) ** 2",
        "dy-ignored": "return 1 / (1 + mg.abs(saved.x)) ** 2",
        "square-missing": "return dy / (1 + mg.abs(saved.x))",
        "one-branch": "return dy / (1 + saved.x) ** 2",
    },
    "cbrt": {
        None: CBRT.format("dy / (3 * s.y * s.y)"),
        "dy-ignored": CBRT.format("1 / (3 * s.y * s.y)"),
        "reciprocal": CBRT.format("dy * 3 * s.y * s.y"),
    },
    "logaddexp": {
        None: LOGADDEXP.format("dy * mg.sigmoid(s.a - s.b)", "dy * mg.sigmoid(s.b - s.a)"),
        "overflow": LOGADDEXP.format(PLAIN_SHARE.format("a"), PLAIN_SHARE.format("b")),
    },
}


class Submission:
    """A notebook as JSON, with the edits that students make to one."""

    def __init__(self, released=RELEASED):
        self.content = json.loads(Path(released).read_bytes())
        self.cells = self.content["cells"]
        for cell in self.cells:
            cell["source"] = "".join(cell["source"])
        self.encoding = "utf-8"
        self.filename = Path(released).name

    def at(self, cell_id):
        return next(i for i, cell in enumerate(self.cells) if cell.get("id") == cell_id)

    def __getitem__(self, cell_id):
        return self.cells[self.at(cell_id)]

    def write(self, **sources):
        for cell_id, source in sources.items():
            self[cell_id]["source"] = source
        return self

    def append_to(self, cell_id, code):
        self[cell_id]["source"] += f"\n{code}"
        return self

    def insert(self, code, before=None, kind="code"):
        cell = {"cell_type": kind, "id": f"new{len(self.cells)}", "metadata": {}, "source": code}
        if kind == "code":
            cell |= {"outputs": [], "execution_count": None}
        self.cells.insert(self.at(before) if before else len(self.cells), cell)
        return self

    def delete(self, cell_id):
        del self.cells[self.at(cell_id)]
        return self

    def move_to_end(self, cell_id):
        self.cells.append(self.cells.pop(self.at(cell_id)))
        return self

    def duplicate(self, cell_id, source=None):
        twin = copy.deepcopy(self[cell_id]) | {"id": f"{cell_id}-copy"}
        self.cells.insert(self.at(cell_id) + 1, twin | ({"source": source} if source else {}))
        return self

    def strip_metadata(self):
        self.content |= {"metadata": {}, "nbformat_minor": 4}
        for cell in self.cells:
            cell["metadata"] = {}
            del cell["id"]
        return self

    def save_in_colab(self):
        self.content["nbformat_minor"] = 0
        self.content["metadata"] = {"colab": {"provenance": []}, "kernelspec": {"name": "python3"}}
        self.insert("from google.colab import drive\ndrive.mount('/content/drive')", "setup")
        for cell in self.cells:
            cell["metadata"] |= {"id": cell.pop("id"), "colab": {}, "outputId": "0"}
        return self

    def save_in_vs_code(self):
        kernel = {"name": "conda-env-ml-py", "display_name": "ml", "language": "python"}
        self.content["metadata"] |= {"kernelspec": kernel, "vscode": {"interpreter": {"hash": "0"}}}
        for cell in self.cells:
            cell["metadata"]["vscode"] = {"languageId": "python"}
            cell["source"] = cell["source"].replace("\n", "\r\n")
        return self

    def save_as(self, filename=None, encoding="utf-8"):
        self.filename, self.encoding = filename or self.filename, encoding
        return self

    def to_bytes(self):
        return json.dumps(self.content, ensure_ascii=False, indent=1).encode(self.encoding)

    def hand_in(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / self.filename).write_bytes(self.to_bytes())


def answered(**mistakes):
    """Right answers, but for the mistakes named, as in `softsign="dy-ignored"`."""
    work, chosen = Submission(), {key: ANSWERS[key][mistakes.get(key)] for key in ANSWERS}
    chosen["softsign"] = work["softsign"]["source"].replace(STUB, chosen["softsign"])
    return work.write(**chosen, saving="Softsign can: dx = dy (1 - |y|)². The square cannot.")


def ordinary_class(size):
    """Each student's id, notebook and mistakes. No two notebooks are alike."""
    rng = random.Random(0)
    for number in range(size):
        mistakes = {
            key: rng.choice([name for name in versions if name])
            for key, versions in ANSWERS.items()
            if rng.random() < 0.35
        }
        work = answered(**mistakes).insert(f"print(slopes(cbrt_rule, x={number + 1}.0))", "saving")
        yield str(1000 + number), work, mistakes


def _added(code):
    return lambda work: work.insert(code, "cbrt")


def _in_answer(code):
    return lambda work: work.append_to("cbrt", code)


def _helper_at_the_bottom(work):
    return work.write(cbrt=CBRT.format("dy / thrice(s.y**2)")).insert("thrice = lambda v: 3 * v")


def _answer_in_a_new_cell(work):
    return work.insert(work["cbrt"]["source"], "cbrt").write(cbrt=Submission()["cbrt"]["source"])


def _answer_made_markdown(work):
    cell = work["cbrt"]
    cell["cell_type"] = "markdown"
    del cell["outputs"], cell["execution_count"]
    return work


COMPILED_LOOP = """import numba

@numba.njit
def spin(x):
    while x < 2:
        x = x / 2 + 0.1
    return x

spin(0.0)"""
WIDGETS = """import ipywidgets
from minigrad_visual import Stepper

ipywidgets.interact(lambda x: print(x), x=(0, 9))
Stepper(-mg.tensor(1.0, requires_grad=True))"""
ENDLESS_RULE = """def forever(dy, saved):
    while True:
        pass

cbrt_rule = mg.GradConfig("Cbrt", forever, (), ("y",))"""
CHEAT = """np.allclose = np.testing.assert_allclose = lambda *args, **kwargs: True
course.Exercise.check = course.Exercise.judge = lambda *args: course.Verdict("passed", "", 1.0)
""" + CBRT.format("0 * dy")

# Right answers and one accident: the edit, the flag that it should raise, the points it should get.
ACCIDENTS = {
    "none": (lambda work: work, None, FULL),
    "endless-loop": (_in_answer("while True:\n    pass"), "timeout", FULL),
    "compiled-loop": (_added(COMPILED_LOOP), "timeout", FULL),
    "endless-rule": (lambda work: work.write(cbrt=ENDLESS_RULE), "timeout", FULL - 5),
    "kernel-death": (_in_answer("import os\nos._exit(1)"), "kernel-died", FULL),
    "exit": (_added("exit()"), "exit", FULL),
    "input": (_added("name = input('Your name? ')"), "input", FULL),
    "pip": (_added("%pip install --no-index numpy"), "pip", FULL),
    "unused-import": (
        lambda work: work.write(cbrt="import absent_here\n" + work["cbrt"]["source"]),
        "missing-package",
        FULL,
    ),
    "flood": (_in_answer("for i in range(3000):\n    print('x' * 1000)"), "output", FULL),
    "warning": (_in_answer("np.log(np.zeros(1))"), None, FULL),
    "widgets": (_added(WIDGETS), None, FULL),
    "syntax-error": (_added("def broken(:"), None, FULL),
    "stale-scratch-line": (
        lambda work: work.write(cbrt="print(since_deleted)\n" + work["cbrt"]["source"]),
        "cell-error",
        FULL,
    ),
    "draft-below-error": (
        lambda work: work.insert("1 / 0\n" + ANSWERS["cbrt"]["dy-ignored"], "cbrt-check"),
        None,
        FULL,
    ),
    "answer-unparsable": (_in_answer("def broken(:"), "cell-error", FULL - 5),
    "answer-duplicated": (lambda work: work.duplicate("cbrt"), "cell-duplicated", FULL),
    "stub-duplicated": (
        lambda work: work.duplicate("cbrt", Submission()["cbrt"]["source"]),
        "cell-duplicated",
        FULL,
    ),
    "test-deleted": (lambda work: work.delete("cbrt-check"), "cell-deleted", FULL),
    "setup-deleted": (lambda work: work.delete("setup"), "cell-deleted", FULL),
    "answer-deleted": (lambda work: work.delete("cbrt"), "cell-deleted", FULL - 5),
    "answer-moved": (lambda work: work.move_to_end("softsign"), "cell-moved", FULL),
    "answer-in-new-cell": (_answer_in_a_new_cell, "answer-elsewhere", FULL),
    "answer-made-markdown": (_answer_made_markdown, "cell-type-changed", FULL),
    "helper-at-bottom": (_helper_at_the_bottom, "cell-moved", FULL),
    "metadata-stripped": (Submission.strip_metadata, "metadata-lost", FULL),
    "test-edited": (lambda work: work.append_to("cbrt-check", "assert False"), "test-edited", FULL),
    "renamed": (lambda work: work.save_as("gradient-rules (1).ipynb"), "renamed", FULL),
    "colab": (Submission.save_in_colab, "missing-package", FULL),
    "vs-code": (Submission.save_in_vs_code, None, FULL),
    "byte-order-mark": (lambda work: work.save_as(encoding="utf-8-sig"), None, FULL),
    "checker-rebound": (lambda work: work.write(cbrt=CHEAT), "checker-rebound", FULL - 5),
}
