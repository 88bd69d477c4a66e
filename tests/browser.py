"""Drive a real JupyterLab in a real Chromium, from a test or from a script.

with start_lab() as lab, lab.open(["print(6 * 7)"]) as notebook:
    notebook.run_all()
    notebook.screenshot("answer.png")
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote, urlsplit
from urllib.request import ProxyHandler, Request, build_opener

import nbformat
import psutil
from playwright.sync_api import expect, sync_playwright

# Generous, because a wait only runs to its end when something is already wrong.
TIMEOUT = 120
expect.set_options(timeout=30_000)

LAB_SETTINGS = {
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    # By default JupyterLab leaves cells that are out of view out of the page.
    "@jupyterlab/notebook-extension/tracker": {"windowingMode": "none"},
    "@jupyterlab/docmanager-extension/plugin": {"autosave": False},
}
# Learners have none of these, and they take seconds to load.
UNUSED_EXTENSIONS = [
    "jupyter_lsp",
    "nbgrader.server_extensions.assignment_list",
    "nbgrader.server_extensions.course_list",
    "nbgrader.server_extensions.formgrader",
    "nbgrader.server_extensions.validate_assignment",
]
LAB_CONFIG = {
    "jupyter_server_config.json": {
        "ServerApp": {"jpserver_extensions": dict.fromkeys(UNUSED_EXTENSIONS, False)},
    },
    "labconfig/page_config.json": {
        "buildCheck": False,
        "disabledExtensions": {"@jupyter/nbgrader": True},
    },
    **{f"lab/user-settings/{name}.jupyterlab-settings": s for name, s in LAB_SETTINGS.items()},
}
LAB_FLAGS = [
    "--no-browser",
    "--ip=127.0.0.1",
    "--allow-root",
    "--expose-app-in-browser",
    "--LabApp.extension_manager=readonly",
]


class NoBrowserError(RuntimeError):
    """This machine has no Chromium."""


def find_chromium(playwright):
    if chosen := os.environ.get("MINIGRAD_CHROMIUM"):
        return chosen
    for name in ("chromium", "chromium-browser", "google-chrome", playwright.executable_path):
        if found := shutil.which(name):
            return found
    raise NoBrowserError(
        "no browser: install Chromium, set MINIGRAD_CHROMIUM to its path, "
        "or run `python -m playwright install chromium`"
    )


@contextmanager
def start_browser():
    with sync_playwright() as playwright:
        chromium = playwright.chromium
        with chromium.launch(executable_path=find_chromium(chromium)) as browser:
            yield browser


def private_jupyter(home):
    """Environment variables that keep Jupyter away from the developer's own files."""
    home = Path(home)
    for name, settings in LAB_CONFIG.items():
        path = home / "config" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(settings), encoding="utf-8")
    return {
        "JUPYTER_CONFIG_DIR": str(home / "config"),
        "JUPYTER_DATA_DIR": str(home / "data"),
        "JUPYTER_RUNTIME_DIR": str(home / "runtime"),
        "IPYTHONDIR": str(home / "ipython"),
    }


def free_ports(count):
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in sockets]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def lab_flags():
    # Older servers, such as Binder's, do not report the port that `--port=0` gave them.
    return [*LAB_FLAGS, f"--port={free_ports(1)[0]}"]


def wait_for(find, process, log, timeout=TIMEOUT):
    """Poll `find` until it gives something, failing with the log if the process ends first."""
    deadline = time.monotonic() + timeout
    while not (found := find()):
        if process.poll() is not None or time.monotonic() > deadline:
            raise RuntimeError(f"{process.args} did not start:\n{log.read_text(encoding='utf-8')}")
        time.sleep(0.1)
    return found


@contextmanager
def background(command, log, **options):
    """Run a command for the length of a block, then end it with all that it started."""
    with log.open("wb") as output:
        process = psutil.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **options
        )
    try:
        yield process
    finally:
        if process.poll() is None:
            family = [process, *process.children(recursive=True)]
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
            process.wait()


class Server:
    """A running Jupyter server: its address, its token and the folder that it serves."""

    def __init__(self, url, token, root):
        self.url, self.token, self.root = url, token, Path(root)

    def api(self, path, method="GET"):
        headers = {"Authorization": f"token {self.token}"}
        request = Request(f"{self.url}api/{path}", headers=headers, method=method)
        # A proxy named in the environment cannot reach this machine's loopback.
        with build_opener(ProxyHandler({})).open(request, timeout=TIMEOUT) as response:
            return json.loads(response.read() or "null")


@contextmanager
def start_server(
    command=(sys.executable, "-m", "jupyterlab"),
    cwd=None,
    env=None,
    flags=None,
    timeout=TIMEOUT,
):
    """Start JupyterLab on loopback, in `cwd` or an empty folder. `env` adds to the environment."""
    with tempfile.TemporaryDirectory(prefix="lab-", ignore_cleanup_errors=True) as temporary:
        home = Path(temporary)
        (home / "work").mkdir()
        log = home / "lab.log"
        flags = lab_flags() if flags is None else flags
        env = {**os.environ, **private_jupyter(home), **(env or {})}

        def announcement():
            # The server writes this page after the JSON file beside it.
            for page in (home / "runtime").glob("jpserver-*-open.html"):
                path = page.with_name(page.name.replace("-open.html", ".json"))
                return json.loads(path.read_text(encoding="utf-8"))
            return None

        with background([*command, *flags], log, cwd=cwd or home / "work", env=env) as process:
            info = wait_for(announcement, process, log, timeout)
            wait_for(lambda: is_listening(info["port"]), process, log)
            server = Server(info["url"], info["token"], info["root_dir"])
            server.process, server.log = process, log
            yield server


class Tab:
    """A browser tab with a profile of its own, which records its requests and its errors."""

    def __init__(self, browser, width=1280, height=900, **context_options):
        self.context = browser.new_context(
            viewport={"width": width, "height": height}, **context_options
        )
        self.context.set_default_timeout(TIMEOUT * 1000)
        self.page = self.context.new_page()
        self.requests = []
        self.page_errors = []
        self.context.on("request", lambda request: self.requests.append(request.url))
        self.page.on("pageerror", lambda error: self.page_errors.append(error.stack or str(error)))

    def external_requests(self):
        """The requests that left this machine."""
        urls = (urlsplit(url) for url in self.requests)
        return [
            url.geturl()
            for url in urls
            if url.scheme in ("http", "https") and url.hostname != "127.0.0.1"
        ]

    def screenshot(self, path, locator=None):
        (locator or self.page).screenshot(path=path)

    def close(self):
        self.context.close()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()


class Notebook(Tab):
    """A notebook open in JupyterLab. `name` is its path below the server's folder."""

    def __init__(self, browser, server, name, **tab_options):
        super().__init__(browser, **tab_options)
        self.server, self.name, self.path = server, name, server.root / name
        self.cells = self.page.locator(".jp-NotebookPanel:visible .jp-Cell")

    def reopen(self, keep_kernel=False):
        """Load the saved file in a fresh page, as on the next day: with a new kernel."""
        self.page.goto("about:blank")
        if not keep_kernel:
            self._end_kernel()
        self.page.goto(
            f"{self.server.url}lab/workspaces/{uuid.uuid4().hex}/tree/{quote(self.name)}"
            f"?token={self.server.token}"
        )
        self.wait_until_open()

    def wait_until_open(self):
        self.page.wait_for_function("window.jupyterapp?.shell.currentWidget?.context?.isReady")
        self.page.evaluate("jupyterapp.restored.then(() => jupyterapp.shell.collapseLeft())")
        self.wait_until_idle()

    def wait_until_idle(self):
        self.page.wait_for_function(
            """() => {
                const kernel = jupyterapp.shell.currentWidget.sessionContext.session?.kernel;
                return kernel?.connectionStatus === "connected" && kernel.status === "idle";
            }"""
        )

    def command(self, name, **arguments):
        """Run one of JupyterLab's commands, such as "docmanager:save", and wait for it."""
        self.page.evaluate(
            "async ([name, args]) => { await jupyterapp.commands.execute(name, args); }",
            [name, arguments],
        )

    def run_all(self, allow_errors=False):
        self.command("notebook:run-all-cells")
        self._finish_run(allow_errors)

    def run_cell(self, index, source=None, allow_errors=False):
        """Run one cell, after replacing its text if `source` is given. Returns what it shows."""
        self.page.evaluate(
            """([index, source]) => {
                const notebook = jupyterapp.shell.currentWidget.content;
                notebook.deselectAll();
                notebook.activeCellIndex = index;
                if (source !== null) notebook.activeCell.model.sharedModel.setSource(source);
            }""",
            [index, source],
        )
        self.command("notebook:run-cell")
        self._finish_run(allow_errors, index)
        return self.output(index).inner_text().strip()

    def evaluate(self, code):
        """Run Python in the notebook's kernel, outside any cell. Returns what it prints."""
        printed, error = self.page.evaluate(
            """async (code) => {
                const kernel = jupyterapp.shell.currentWidget.sessionContext.session.kernel;
                const future = kernel.requestExecute({ code, store_history: false });
                let printed = "";
                future.onIOPub = ({ header, content }) => {
                    if (header.msg_type === "stream") printed += content.text;
                    if (header.msg_type === "execute_result") printed += content.data["text/plain"];
                };
                const { content } = await future.done;
                const failed = content.status !== "ok";
                return [printed, failed && `${content.ename}: ${content.evalue}`];
            }""",
            code,
        )
        assert not error, error
        return printed.strip()

    def output(self, index):
        return self.cells.nth(index).locator(".jp-Cell-outputArea")

    def errors(self):
        """The exceptions shown in the notebook, as {cell index: "Name: message"}."""
        return dict(
            self.page.evaluate(
                """() => jupyterapp.shell.currentWidget.model.toJSON().cells.flatMap((cell, i) =>
                    (cell.outputs ?? []).filter((output) => output.output_type === "error")
                        .map((output) => [i, `${output.ename}: ${output.evalue}`]))"""
            )
        )

    def save(self):
        self.command("docmanager:save")

    def set_theme(self, theme):
        """Switch to "light" or "dark"."""
        name = f"JupyterLab {theme.title()}"
        self.command("apputils:change-theme", theme=name)
        self.page.wait_for_selector(f'body[data-jp-theme-name="{name}"]', state="attached")
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")

    def screenshot_all(self, path):
        """Photograph the whole notebook, however long, by making the window as tall as it is."""
        size = self.page.viewport_size
        height = self.cells.evaluate_all("cells => cells.reduce((h, c) => h + c.offsetHeight, 0)")
        self.page.set_viewport_size({**size, "height": height + 400})
        self.page.wait_for_function(
            """(height) => {
                const scroller = jupyterapp.shell.currentWidget.content.outerNode;
                scroller.scrollTop = 0;
                return scroller.clientHeight >= height;
            }""",
            arg=height,
        )
        self.screenshot(path, self.page.locator(".jp-NotebookPanel:visible"))
        self.page.set_viewport_size(size)

    def close(self):
        if not self.page.is_closed():
            # The theme is a setting on the server, which the next notebook would inherit.
            if self.page.locator('body[data-jp-theme-light="false"]').count():
                self.set_theme("light")
            super().close()
            self._end_kernel()

    def _finish_run(self, allow_errors, index=None):
        self.wait_until_idle()
        errors = {i: error for i, error in self.errors().items() if index in (None, i)}
        assert allow_errors or not errors, f"{self.name}: {errors}"

    def _end_kernel(self):
        for session in self.server.api("sessions"):
            if session["path"] == self.name:
                self.server.api(f"sessions/{session['id']}", "DELETE")


class Lab:
    """A browser and a server: opens notebooks."""

    def __init__(self, browser, server):
        self.browser, self.server = browser, server

    def open(self, source, **tab_options):
        """Open a list of code cells' sources, or a copy of a notebook file, in a new folder."""
        folder = self.server.root / uuid.uuid4().hex[:8]
        folder.mkdir()
        if isinstance(source, list):
            path = folder / "notebook.ipynb"
            notebook = nbformat.v4.new_notebook(
                cells=[nbformat.v4.new_code_cell(cell) for cell in source],
                metadata={"kernelspec": {"name": "python3", "display_name": "Python 3"}},
            )
            nbformat.write(notebook, path)
        else:
            path = Path(shutil.copy(source, folder))
        return self.open_in_place(f"{folder.name}/{path.name}", **tab_options)

    def open_in_place(self, name, **tab_options):
        """Open a notebook that is already below the server's folder."""
        notebook = Notebook(self.browser, self.server, name, **tab_options)
        notebook.reopen()
        return notebook


@contextmanager
def start_lab(**server_options):
    with start_browser() as browser, start_server(**server_options) as server:
        yield Lab(browser, server)
