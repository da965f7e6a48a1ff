"""Reads a page's HTML as text, with no server and no browser."""

import json
import re
import shlex
from datetime import UTC
from html import unescape
from urllib.parse import parse_qsl

from plotly.graph_objects import Figure

from kubelapse.base.times import wall_clock
from kubelapse.dashboard import content
from kubelapse.history.page_url import PageUrl
from kubelapse.model.access import FULL_ACCESS
from kubelapse.store.reader import Reader


def text_of(html):
    spaced = re.sub(r"</(td|th|dt|dd|h1|h2|p|div|li|strong|summary)>", " ", re.sub(r"<i\b.*?</i>", " ", html))
    return " ".join(unescape(re.sub(r"<[^>]*>", "", spaced)).split())


class Page:
    def __init__(self, store, address, clock=wall_clock):
        self._store, self._clock = store, clock
        path, _, query = address.removeprefix("./").partition("?")
        view = content.new_view(
            Reader(store, FULL_ACCESS, clock), PageUrl(path, tuple(parse_qsl(query))), UTC
        )
        self.html = str(content.body(view))
        self.text = text_of(self.html)
        # The dashboard builds figures as plain dictionaries, which only this checks against Plotly.
        for figure in re.findall(r"data-figure='([^']*)'", self.html):
            Figure(json.loads(figure))

    def section(self, title):
        [found] = [part for part in self.html.split("<section") if f"<h2>{title}" in part]
        return f"<section{found}"

    def rows(self, title):
        """The text of each row in the section's tables, without their headers."""
        found = re.findall(r"<tr>.*?</tr>|<li>.*?</li>", self.section(title), re.DOTALL)
        return [text_of(row) for row in found if "<th" not in row]

    def address_of(self, text):
        links = re.findall(r'<a href="([^"]*)"[^>]*>(.*?)</a>', self.html)
        return next(unescape(address) for address, label in links if text_of(label) == text)

    def follow(self, text):
        return Page(self._store, self.address_of(text), self._clock)

    def download(self, title, link=""):
        """The rows behind the section's first link, or the one with that text, as `export` arguments."""
        found = re.search(f'title="The same as: ([^"]*)"[^>]*>{link}', self.section(title))
        return shlex.split(unescape(found[1]))[2:]

    @property
    def figure(self):
        return json.loads(re.search(r"data-figure='([^']*)'", self.html)[1])

    def bars(self, lane):
        """From left to right, the state and hover text of each bar."""
        found = [
            (start, trace["name"], text.removeprefix(f"{lane}: "))
            for trace in self.figure["data"]
            if trace["type"] == "bar"
            for start, text in zip(trace["base"], trace["customdata"], strict=True)
            if text.startswith(f"{lane}: ")
        ]
        return [(state, text) for _, state, text in sorted(found)]


def page(stage, address):
    return Page(stage.store, address, stage.clock)
