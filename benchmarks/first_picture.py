"""Time from "Run All" on a fresh kernel to the first picture of the start notebook.

    python benchmarks/first_picture.py [--runs 7]

Needs the `dev` extra and Chromium. The peer is the least that a widget can take: a notebook that
imports NumPy and shows one ipywidgets slider. The two take turns, each run in a fresh page.
"""

import argparse
import statistics
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from tests.browser import start_lab  # noqa: E402

TARGET_SECONDS = 2
CASES = {
    "start notebook": (ROOT / "notebooks/00-start.ipynb", ".mg-stepper svg text"),
    "bare slider": (["import numpy, ipywidgets\nipywidgets.IntSlider()"], ".widget-slider"),
}
# Timed inside the page, up to the frame after the picture is first visible.
RUN_ALL_UNTIL_SHOWN = """async (selector) => {
    const start = performance.now();
    const frame = () => new Promise(requestAnimationFrame);
    jupyterapp.commands.execute("notebook:run-all-cells");
    while (![...document.querySelectorAll(selector)].some((e) => e.checkVisibility())) {
        if (performance.now() - start > 60000) throw new Error(`no ${selector} after a minute`);
        await frame();
    }
    await frame();
    return (performance.now() - start) / 1000;
}"""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=7)
    runs = parser.parse_args().runs

    seconds: dict[str, list[float]] = {name: [] for name in CASES}
    with start_lab() as lab:
        for _ in range(runs):
            for name, (source, picture) in CASES.items():
                with lab.open(source) as notebook:
                    # Like a learner, who looks at the page while it finishes loading.
                    notebook.page.wait_for_timeout(2000)
                    seconds[name].append(notebook.page.evaluate(RUN_ALL_UNTIL_SHOWN, picture))

    for name, times in seconds.items():
        spread = f"{min(times):.2f} to {max(times):.2f}"
        print(f"{name:15} median {statistics.median(times):.2f} s ({spread}, {runs} runs)")
    ours, peer = (statistics.median(times) for times in seconds.values())
    met = ours < TARGET_SECONDS
    print(f"{ours / peer:.1f} times the slider; under {TARGET_SECONDS} s: {'yes' if met else 'NO'}")
    return 0 if met else 1


if __name__ == "__main__":
    raise SystemExit(main())
