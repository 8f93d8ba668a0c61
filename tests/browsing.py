"""A real studio in a process of its own, and Chromium to visit it."""

import contextlib
import os
import re
import subprocess
import sys


@contextlib.contextmanager
def running_studio(folder, *options, env=None):
    """Gives its address. It must end with no traceback and no warning."""
    log = folder / "studio.log"
    command = [sys.executable, "-m", "pipeline_styldiff", "studio", "--folder", folder / "kept", *map(str, options)]
    with log.open("w") as errors:
        process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=errors, text=True, cwd=folder, env=os.environ | (env or {})
        )
    with process:
        try:
            line = next((line for line in process.stdout if "http" in line), None)
            assert line, log.read_text()
            yield re.search(r"http\S+/", line)[0]
        finally:
            process.terminate()
            process.communicate()
    assert not re.search("Traceback|Warning", log.read_text()), log.read_text()


@contextlib.contextmanager
def visit(browser, address, width=1280):
    """A new visitor's page. Whatever it asks of another host is stopped, and fails the test."""
    elsewhere = []
    with browser.new_context(viewport={"width": width, "height": 900}) as context:
        context.set_default_timeout(60_000)
        context.route(
            lambda url: url.startswith("http") and not url.startswith(address),
            lambda route: (elsewhere.append(route.request.url), route.abort()),
        )
        page = context.new_page()
        page.goto(address)
        page.locator("#styles img").first.wait_for()
        yield page
    assert not elsewhere
