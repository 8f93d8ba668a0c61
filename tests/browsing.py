"""A real studio in a process of its own, and Chromium to visit it."""

import base64
import contextlib
import io
import os
import re
import shutil
import subprocess
import sys
from typing import NamedTuple

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

PATIENCE = 120_000
expect.set_options(timeout=PATIENCE)


class Studio(NamedTuple):
    address: str
    process: subprocess.Popen

    @property
    def port(self):
        return int(self.address.rstrip("/").rpartition(":")[2])


@contextlib.contextmanager
def chromium():
    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@contextlib.contextmanager
def running_studio(folder, *options, env=None):
    """It must end with no traceback and no warning."""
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
            yield Studio(re.search(r"http\S+/", line)[0], process)
        finally:
            process.terminate()
            process.communicate()
    assert not re.search("Traceback|Warning|terminate called", log.read_text()), log.read_text()


@contextlib.contextmanager
def visit(browser, studio, width=1280, login=None, **device):
    """A new visitor's page. Whatever it asks of another host is stopped, and fails the test."""
    elsewhere = []
    with browser.new_context(viewport={"width": width, "height": 800}, **device) as context:
        context.set_default_timeout(PATIENCE)
        context.route(
            lambda url: url.startswith("http") and not url.startswith(studio.address),
            lambda route: (elsewhere.append(route.request.url), route.abort()),
        )
        page = context.new_page()
        page.goto(studio.address)
        if login:
            log_in(page, *login)
        tile(page, "starry").wait_for()
        yield page
    assert not elsewhere


def log_in(page, name, password):
    page.get_by_label("username").fill(name)
    page.get_by_label("password").fill(password)
    button(page, "Login").click()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()


def tile(page, name, picker="styles"):
    return page.locator(f"#{picker}").get_by_title(name, exact=True)


def drop(page, where, *files):
    page.locator(f"#{where} input[type=file]").set_input_files(files)


def dial(page, label):
    return page.get_by_label(f"number input for {label}")


def state(page, name):
    return page.locator(f"#result [data-state={name}]")


def saved(page, link):
    with page.expect_download() as download:
        link.click()
    return download.value


def result_of(page, action):
    """The full-size download that `action` leads to."""
    link = page.locator("#result a[href]")
    link.or_(state(page, "failed")).wait_for()
    before = page.evaluate("document.querySelector('#result a').href")
    action()
    page.wait_for_function("old => !['', old].includes(document.querySelector('#result a').href)", arg=before)
    return Image.open(saved(page, link).path())


def on_the_screen(page):
    data = page.get_by_alt_text("The result").get_attribute("src").partition(",")[2]
    return Image.open(io.BytesIO(base64.b64decode(data)))
