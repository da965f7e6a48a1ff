"""The script that Streamlit runs. Each path in PAGES is drawn by the module of that name in `views/`."""

from pathlib import Path

import streamlit as st

from kubelapse.dashboard import html, internals
from kubelapse.dashboard.page import live_page, view_name
from kubelapse.history.page_url import PAGES

HERE = Path(__file__).parent

st.set_page_config(page_title="kubelapse", page_icon=str(HERE / "icon.svg"), layout="wide")
style = internals.STYLE + (HERE / "style.css").read_text()
st.html(str(html.render("assets.html", style=style, script=internals.SCRIPT)), unsafe_allow_javascript=True)
pages = [
    st.Page(live_page(path), title=title, url_path=view_name(path), default=not path)
    for path, title in PAGES.items()
]
# Streamlit's own navigation would drop the range and the filters from the URL.
st.navigation(pages, position="hidden").run()
