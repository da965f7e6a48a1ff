"""How long each view takes: to get its data and build its HTML and figures, and to appear in a browser."""

import gc
import logging
import statistics
import time
import tracemalloc
from datetime import UTC
from functools import cache as cached
from functools import partial
from itertools import cycle
from urllib.parse import parse_qsl

from benchmarks.measuring import IS_TRIAL, ROUNDS, timed
from kubelapse.config.access import Grant
from kubelapse.dashboard import content
from kubelapse.history.page_url import PageUrl
from kubelapse.history.teams import Teams
from kubelapse.model.access import FULL_ACCESS
from kubelapse.store.read_cache import CachingReader, ReadCache
from tests import browser as browsers

_HOURS_AGO = cycle(range(1, 20) if IS_TRIAL else range(24, 700, 7))
_TEAMS = ["team-0", "team-1", "team-3", "system"], ["team-?", "team-[1-4]?", "system"]
_CACHE_TYPE = type(cached(print))
_IS_DRAWN = """([heading, hasChart]) =>
    [...document.querySelectorAll('.kl h2')].some(one => one.textContent.startsWith(heading))
    && (!hasChart || document.querySelector('.js-plotly-plot .trace'))"""


def draw(store, url, cache, access=FULL_ACCESS):
    page, _, query = url.partition("?")
    url, reader = PageUrl(page, tuple(parse_qsl(query))), CachingReader(store, access, cache)
    content.body(content.new_view(reader, url, UTC))


def _varied(url):
    """ANOTHER stands for a past moment that has not been asked about."""
    return url.replace("ANOTHER", f"{next(_HOURS_AGO)}h")


def _forget():
    """A dashboard has one cache, so freeing that of the try before is no part of the time."""
    for found in gc.get_objects():
        # The store's caches hold statements, and the others what was made of earlier pages' rows.
        is_cache = type(found) is _CACHE_TYPE and found.__module__.startswith("kubelapse.")
        if is_cache and found.__module__ != "kubelapse.store.queries":
            found.cache_clear()
    gc.collect()


def _uncached(store, url):
    _forget()
    return timed(partial(draw, store, url, ReadCache()))


def data_seconds(store, url, cache):
    """In a running dashboard, and with nothing kept."""
    draw(store, _varied(url), cache)
    running = statistics.median(
        timed(partial(draw, store, _varied(url), cache)) for _ in range(2 * ROUNDS + 1)
    )
    return running, statistics.median(_uncached(store, _varied(url)) for _ in range(ROUNDS))


def _peak_bytes(store, url):
    """The most that Python holds for an uncached view. Tracing is slow, so this is not timed."""
    tracemalloc.start()
    try:
        draw(store, _varied(url), ReadCache())
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def measure(store, product, pages):
    """`pages` has, for each URL, the last heading that it draws and whether it has a chart."""
    logging.disable(logging.WARNING)
    data, cache = {}, ReadCache()
    for url in list(pages)[: 1 if IS_TRIAL else None]:
        running, fresh = data_seconds(store, url, cache)
        peak = _peak_bytes(store, url) / 1e6
        data[url] = f"{1000 * running:.0f} ms ({1000 * fresh:.0f} ms and {peak:.1f} MB with nothing kept)"
    server = product.serve("--no-collect")
    with browsers.launch() as browser:
        page = browsers.Visitor(browser).page
        page.goto(f"{server.url}/exports")
        for url, signs in pages.items():
            drawn = []
            for _ in range(ROUNDS):
                _follow(page, "exports", ["Download", False])
                drawn.append(_follow(page, _varied(url), signs))
            yield f"/{url}: data in {data.get(url)}, drawn in {statistics.median(drawn):.2f} s"
    server.stop()


def measure_for_teams(store, pages):
    """Uncached, with the time to work out the team's access. One has a few namespaces, and one has half."""

    def uncached(url, namespaces):
        grant = Grant.model_validate({"name": "team", "groups": "team", "namespaces": namespaces})
        _forget()
        return timed(lambda: draw(store, _varied(url), ReadCache(), Teams(store, ()).access_of((grant,))))

    for url in list(pages)[: 1 if IS_TRIAL else None]:
        small, large = (
            1000 * statistics.median(uncached(url, namespaces) for _ in range(ROUNDS))
            for namespaces in _TEAMS
        )
        yield f"/{url}: {small:.0f} ms for a small team and {large:.0f} ms for a large one, with nothing kept"


def _follow(page, url, signs):
    page.wait_for_selector(".stApp[data-test-script-state=notRunning]")
    started = time.perf_counter()
    page.evaluate(
        "url => { history.pushState(null, '', url); dispatchEvent(new PopStateEvent('popstate')) }", f"/{url}"
    )
    page.wait_for_function(_IS_DRAWN, arg=signs)
    return time.perf_counter() - started
