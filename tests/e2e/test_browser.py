"""The SVG and the HTML report in headless Chromium."""
import json
import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from exports import HOSTILE, HOSTILE_SHOWN, export, made_up
from harness import offcpu, report, scratch
from servers import http_load, nginx

pytestmark = pytest.mark.slow
both_formats = pytest.mark.parametrize("extension", ["svg", "html"])


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync",
                 "disable-background-networking", "disable-component-update",
                 "window-size=1280,900", *(["no-sandbox"] if os.geteuid() == 0 else [])):
        options.add_argument("--" + flag)
    options.set_capability("goog:loggingPrefs", {"performance": "ALL", "browser": "ALL"})
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver


@pytest.fixture
def visit(browser):
    """Opens a file. By the end of the test it must have fetched nothing and logged no error."""
    opened = []

    def open_file(path):
        browser.get_log("performance")
        opened.append(path.as_uri())
        browser.get(opened[0])
        return browser

    yield open_file
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    requests = {event["params"]["request"]["url"] for event in events
                if event["method"] == "Network.requestWillBeSent"}
    assert {url for url in requests if not url.startswith("data:")} == set(opened)
    assert browser.get_log("browser") == []


def one(page, selector):
    return page.find_element(By.CSS_SELECTOR, selector)


def search(page, keys):
    """Types into the search field, and returns what the page says to it."""
    webdriver.ActionChains(page).click(one(page, ".controls input")).send_keys(keys).perform()
    return one(page, ".controls output").text


def box(page, name):
    """The rectangle of the first box with this label."""
    return page.execute_script(
        "return Array.from(document.querySelectorAll('.box text'))"
        ".find(text => text.textContent === arguments[0]).previousSibling", name)


def share(page, name):
    """How much of the graph's width a box takes on the screen."""
    return page.execute_script(
        "const width = element => element.getBoundingClientRect().width;"
        "return width(arguments[0]) / width(document.querySelector('.box rect'))", box(page, name))


@both_formats
def test_zoom(visit, extension):
    page = visit(export(made_up("shop"), extension))
    assert share(page, "token (auth.c:5)") == pytest.approx(0.2, abs=0.005)
    box(page, "main (main.c:9)").click()
    assert share(page, "token (auth.c:5)") == pytest.approx(2 / 3, abs=0.005)
    assert share(page, "worker 7") == 0
    one(page, ".controls button").click()
    assert share(page, "worker 7") == pytest.approx(1 / 3, abs=0.005)


@both_formats
def test_search(visit, extension):
    page = visit(export(made_up("shop"), extension))
    colour = box(page, "audit (log.c:7)").value_of_css_property("fill")
    # The function and the file under it both match, and count once.
    assert search(page, "LOG") == "Matched 10.00% of wall time."
    assert box(page, "audit (log.c:7)").value_of_css_property("fill") != colour
    assert search(page, "(") == "No match."
    search(page, Keys.BACKSPACE * 4)
    assert box(page, "audit (log.c:7)").value_of_css_property("fill") == colour


@both_formats
def test_colours_and_tooltips(visit, extension):
    page = visit(export(made_up("shop"), extension))
    leaves = ["[pipe: sleep 1]", "[lock: lock 3]", "[network: :80]", "[network: db:5432]"]
    assert len({box(page, name).value_of_css_property("fill") for name in leaves}) == 4
    box(page, "audit (log.c:7)").click()
    assert one(page, ".controls output").text.startswith("~1.20 s, 10.00% of wall time")


@both_formats
def test_hostile_names_stay_text(visit, extension):
    page = visit(export(made_up("hostile", HOSTILE), extension))
    assert page.title.startswith(HOSTILE_SHOWN)
    assert len(page.find_elements(By.CSS_SELECTOR, "script, img")) == 1
    assert search(page, "</script>") == "Matched 100.00% of wall time."


def test_report_on_a_blocked_event_loop(visit):
    server = nginx('location / { content_by_lua_block { '
                   'local pipe = io.popen("sleep 0.02; echo token") '
                   'ngx.say(pipe:read("*a")) pipe:close() } }')
    http_load(server.port)
    recording = scratch() / "nginx.offcpu"
    done = offcpu("record", "-o", recording, "-p", server.workers[0], "-d", "2")
    assert done.returncode == 0, done.stderr
    truth, page = report("-i", recording), visit(export(recording, "html"))

    assert one(page, "#verdict h2").text == truth["verdict"]["text"].replace("`", "")
    assert "echo token" in one(page, "#finding-1 h3").text
    assert f"{truth['stall_count']} stalls" in one(page, "#stalls p").text
    for chart in ("#timeline i.pipe", "#timeline i.stalled", "#finding-1 .histogram i",
                  "#stalls .histogram i.stalled"):
        assert one(page, chart).size["height"] > 0
    assert not one(page, ".full .flame").is_displayed()
    one(page, "#all-frames").click()
    assert one(page, ".full .flame").is_displayed()
