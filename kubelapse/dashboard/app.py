"""The entry script: the pages, and what all of them share."""

from pathlib import Path

import streamlit as st

from kubelapse.dashboard.page import live_page
from kubelapse.dashboard.views import (
    collectors,
    compare,
    daemonsets,
    exports,
    incidents,
    nodes,
    overview,
    scale,
)
from kubelapse.model.place import PAGES

HERE = Path(__file__).parent
VIEWS = (overview, daemonsets, scale, nodes, incidents, compare, exports, collectors)

st.set_page_config(page_title="kubelapse", page_icon=str(HERE / "icon.svg"), layout="wide")
# A style sheet on its own goes to another container, which can be drawn after the page.
style, script = ((HERE / name).read_text() for name in ("style.css", "links.js"))
st.html(
    f"<div class='kl-script'></div><style>{style}</style><script>{script}</script>",
    unsafe_allow_javascript=True,
)
pages = [
    st.Page(live_page(path, view.draw), title=title, url_path=path or "overview", default=not path)
    for (path, title), view in zip(PAGES.items(), VIEWS, strict=True)
]
# Streamlit's own navigation would drop the range and the filters from the URL.
st.navigation(pages, position="hidden").run()
