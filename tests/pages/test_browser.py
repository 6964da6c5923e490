"""The pages as Chromium lays them out."""

import shutil

import pytest
from gallery import KINDS, bench_run, with_hostile_text

from failfirst.bench.comparison import compare
from failfirst.pages.page import broken_seal_page, comparison_page, run_page
from failfirst.runs.folder import read_run

pytestmark = pytest.mark.browser

PAGES = [*KINDS, "comparison", "void"]
QUIET = [
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
]
UNFOLD = "document.querySelectorAll('details').forEach(each => each.open = true)"
# Text that reaches past the window, whether the page then scrolls or clips it.
OUTSIDE = """() => {
  const found = [], range = document.createRange();
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const text = texts.currentNode;
    for (const word of text.data.matchAll(/\\S+/g)) {
      range.setStart(text, word.index);
      range.setEnd(text, word.index + word[0].length);
      if (range.getBoundingClientRect().right > innerWidth) found.push(word[0].slice(0, 40));
    }
  }
  return found;
}"""
# Each text's colour, and that of what lies behind it.
COLOURS = """() => [...document.body.querySelectorAll('*')]
  .filter(each => [...each.childNodes].some(node => node.nodeType == 3 && node.data.trim()))
  .map(each => {
    let behind = each;
    while (getComputedStyle(behind).backgroundColor == 'rgba(0, 0, 0, 0)')
      behind = behind.parentElement;
    return [getComputedStyle(each).color, getComputedStyle(behind).backgroundColor];
  })"""


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium")
    assert chromium, "These tests need `chromium` on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a page from a file. The tab's `deeds` are all that it did besides."""

    def opened(html):
        file = tmp_path / "report.html"
        file.write_text(html)
        tab.deeds = []
        tab.on("request", lambda each: each.url == file.as_uri() or tab.deeds.append(each.url))
        tab.on("console", lambda message: tab.deeds.append(message.text))
        tab.goto(file.as_uri())
        return tab

    with browser.new_page(offline=True) as tab:
        yield opened


def html_of(name, runs, tmp_path):
    if name == "comparison":
        return comparison_page(compare(runs["bench fix"], bench_run(tmp_path / "b", range(12))))
    return (
        broken_seal_page(read_run(runs["fix"]))
        if name == "void"
        else run_page(read_run(runs[name]))
    )


def luminance(colour):
    """As WCAG 2 defines it."""
    parts = (int(part) / 255 for part in colour.removeprefix("rgb(").removesuffix(")").split(","))
    red, green, blue = (c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in parts)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


@pytest.mark.parametrize("name", PAGES)
def test_it_loads_nothing_and_is_legible_in_both_themes_at_any_width(runs, tmp_path, opened, name):
    tab = opened(html_of(name, runs, tmp_path))
    tab.evaluate(UNFOLD)
    for theme in ("light", "dark"):
        tab.emulate_media(color_scheme=theme)
        for pair in tab.evaluate(COLOURS):
            ink, paper = (luminance(colour) + 0.05 for colour in pair)
            assert (paper / ink if theme == "light" else ink / paper) >= 4.5, pair
    for width in (320, 660, 1280):
        tab.set_viewport_size({"width": width, "height": 600})
        assert tab.evaluate(OUTSIDE) == []
        assert tab.evaluate("document.documentElement.scrollWidth") == width
        assert tab.locator("h1").bounding_box()["y"] < 150
    assert tab.deeds == []


@pytest.mark.parametrize("kind", KINDS)
def test_hostile_text_does_nothing_and_breaks_no_layout(runs, tmp_path, opened, kind):
    tab = opened(run_page(with_hostile_text(runs[kind], tmp_path / "run")))
    tab.evaluate(UNFOLD)
    tab.set_viewport_size({"width": 320, "height": 600})
    assert "<img src=x onerror=alert(1)>" in tab.inner_text("body")
    assert tab.locator("script, img, #evil, [href=evil]").count() == 0
    assert (tab.evaluate(OUTSIDE), tab.deeds) == ([], [])


@pytest.mark.parametrize("has_policy", [True, False])
def test_the_policy_alone_stops_markup_that_was_not_escaped(runs, tmp_path, opened, has_policy):
    (tmp_path / "dot.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg" width="7"/>')
    markup = (
        "<script>document.title = 'run'</script><img src=dot.svg>"
        "<style>h1 { display: none }</style><nav style='display: none'>.</nav>"
    )
    html = run_page(read_run(runs["repro"])).replace("<main>", f"<main>{markup}")
    tab = opened(html if has_policy else html.replace("Content-Security-Policy", "x"))
    effects = [
        tab.title() == "run",
        tab.evaluate("document.images[0].naturalWidth") == 7,
        tab.is_hidden("h1"),
        tab.locator("nav").first.is_hidden(),
    ]
    assert effects == [not has_policy] * 4


@pytest.mark.parametrize("kind", ["fix", "prompt run", "train rl"])
def test_the_keyboard_reaches_and_opens_everything(runs, opened, kind):
    tab, stops = opened(run_page(read_run(runs[kind]))), 0
    tab.keyboard.press("Tab")
    while tab.locator(":focus").count():
        stops += 1
        assert tab.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"
        if tab.locator("details:not([open]) > summary:focus").count():
            tab.keyboard.press("Enter")
        if stops == tab.locator("a, summary").count():
            break
        tab.keyboard.press("Tab")
    assert stops == tab.locator("a, summary").count() > 0
    assert tab.locator("details:not([open])").count() == 0


def test_a_link_of_the_chain_leads_to_its_evidence(runs, opened):
    tab = opened(run_page(read_run(runs["fix"])))
    tab.locator(".chain a", has_text="After").press("Enter")
    assert tab.locator(":target h2").inner_text().startswith("With the fix")
    assert 0 <= tab.locator(":target").bounding_box()["y"] < tab.viewport_size["height"]
