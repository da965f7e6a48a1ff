"""The entry script: what every page has, and the way between them."""

from pathlib import Path

import streamlit as st

from kubelapse.dashboard.filters import choose_filters
from kubelapse.dashboard.page import live_page
from kubelapse.dashboard.source import open_store
from kubelapse.dashboard.text import markdown
from kubelapse.dashboard.views import daemonsets, overview, scale
from kubelapse.model.errors import KubelapseError
from kubelapse.store.database import NoStoreError
from kubelapse.store.reader import Reader

ICON = str(Path(__file__).with_name("icon.svg"))


@st.fragment(run_every=2)
def wait_for_store() -> None:
    try:
        open_store()
    except KubelapseError as error:
        (st.info if isinstance(error, NoStoreError) else st.error)(markdown(str(error)))
    else:
        st.rerun()


st.set_page_config(page_title="kubelapse", page_icon=ICON, layout="wide")
st.logo(ICON)
st.html("<style>.stMainBlockContainer { padding-top: 4.5rem; padding-bottom: 2rem }</style>")
page = st.navigation(
    [
        st.Page(live_page(overview.draw), title="Overview", url_path="overview", default=True),
        st.Page(live_page(daemonsets.draw), title="DaemonSets", url_path="daemonsets"),
        st.Page(live_page(scale.draw), title="Scale", url_path="scale"),
    ],
    position="top",
)
try:
    store = open_store()
    reader = Reader(store)
except KubelapseError:
    wait_for_store()
else:
    if store.is_demo():
        st.info(
            "**Demo.** This is a replayed recording of a test cluster, not your cluster.",
            icon=":material/movie:",
        )
    choose_filters(reader)
    page.run()
