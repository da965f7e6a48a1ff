"""Puts HTML on the page and updates it in place. Streamlit's own elements would be replaced whole."""

from pathlib import Path

import streamlit as st
from markupsafe import Markup

from kubelapse.dashboard.routes import PLOTLY_PATH
from kubelapse.history.page_url import PageUrl

_SCRIPTS = sorted((Path(__file__).parent / "scripts").glob("*.js"))
_REGION = st.components.v2.component(
    "kubelapse_region",
    html='<div class="kl"></div>',
    js="\n".join(script.read_text() for script in _SCRIPTS),
    isolate_styles=False,
)


def show(name: str, content: Markup, drawn_at: int, drawn_for: PageUrl | None = None) -> None:
    _REGION(
        key=name,
        data={
            "html": str(content),
            "drawnAt": drawn_at,
            "drawnFor": drawn_for and drawn_for.url,
            "plotlyPath": f"./{PLOTLY_PATH}",
        },
    )
