"""Everything that leans on parts of Streamlit or Plotly that are not public.

tests/dashboard/test_internals.py checks each of these, so an upgrade that changes one fails there.
"""

from importlib.resources import files
from pathlib import Path

from plotly.graph_objects import Figure

from kubelapse.dashboard.charts import FigureDict

# These name Streamlit's own CSS classes, and rely on it running the script again on `popstate`.
STYLE, SCRIPT = ((Path(__file__).with_suffix(suffix)).read_text() for suffix in (".css", ".js"))
# Untold, the front end guesses that /scale is the server's root, and logs two 404s before it finds out.
_ROOT_HINT = "<script>window.__streamlit = {BACKEND_BASE_URL: new URL('.', location.href).href}</script>"


def index_page() -> str:
    """Streamlit's own first page, in a form that can be served at the path of any view."""
    index = (files("streamlit") / "static" / "index.html").read_text(encoding="utf-8")
    return index.replace("<head>", f"<head>{_ROOT_HINT}", 1)


class UncheckedFigure(Figure):  # type: ignore[misc]
    """Skips Plotly's checks and copies of every point, which take longer than reading the points.

    It relies on Streamlit calling nothing but `to_dict`. The tests run the checks.
    """

    def __init__(self, figure: FigureDict) -> None:
        super().__init__()
        self._figure = figure

    def to_dict(self) -> FigureDict:
        # The empty figure's layout has Streamlit's theme.
        return {"data": self._figure["data"], "layout": super().to_dict()["layout"] | self._figure["layout"]}
