"""Everything that leans on parts of Streamlit, or of its server, that are not public.

tests/dashboard/test_internals.py checks each of these, so an upgrade that changes one fails there.
"""

import signal
from importlib.resources import files
from pathlib import Path
from types import MethodType
from typing import cast

import uvicorn

# These name Streamlit's own CSS classes, and rely on it running the script again on `popstate`.
STYLE = Path(__file__).with_suffix(".css").read_text()
SCRIPT = (Path(__file__).parent / "scripts" / "internals.js").read_text()
# Untold, the front end guesses that /scale is the server's root, and logs two 404s before it finds out.
_ROOT_HINT = "window.__streamlit = {BACKEND_BASE_URL: new URL('.', location.href).href};"
_BACK_STEPS = Path(__file__).with_name("back_steps.js").read_text()


def index_page() -> str:
    """Streamlit's own first page, in a form that can be served at the path of any view."""
    index = (files("streamlit") / "static" / "index.html").read_text(encoding="utf-8")
    return index.replace("<head>", f"<head><script>{_ROOT_HINT}\n{_BACK_STEPS}</script>", 1)


def running_server() -> uvicorn.Server:
    """Streamlit does not hand out its server, but that server's method is the handler of SIGTERM."""
    return cast("uvicorn.Server", cast("MethodType", signal.getsignal(signal.SIGTERM)).__self__)


def cut_connections(server: uvicorn.Server) -> None:
    for connection in list(server.server_state.connections):
        connection.transport.abort()
