"""What `dashboard/internals.py` assumes about Streamlit."""

import re
import subprocess
import sys

from playwright.sync_api import expect

from kubelapse.dashboard import internals
from kubelapse.dashboard.routes import SCRIPT
from tests.stage import daemonset
from tests.waiting import free_port


def test_streamlit_has_the_elements_that_we_name_and_follows_a_link_without_loading(stage, product, visit):
    stage.watch(daemonset("agent")).stop()
    # An inner page, for which `visit` would report the 404s that the root hint prevents.
    page = visit(f"{product.serve('--no-collect').url}/daemonsets")
    expect(page.get_by_role("heading", name="DaemonSets")).to_be_visible()
    named = set(re.findall(r'\.st[A-Z]\w+|\[data-testid="\w+"\]', internals.STYLE + internals.SCRIPT))
    # This one is there only while a script runs for a while.
    for selector in named - {'[data-testid="stStatusWidget"]'}:
        expect(page.locator(selector).first).to_be_attached()

    page.evaluate("window.wasNotLoadedAgain = true")
    page.get_by_role("link", name="Collectors").click()

    expect(page.get_by_role("heading", name="Clusters")).to_be_visible()
    assert page.evaluate("window.wasNotLoadedAgain")


def test_no_module_beside_the_script_hides_one_of_pythons():
    # Streamlit puts that folder first on the import path.
    names = {path.stem for path in SCRIPT.parent.glob("*.py")}
    assert "page" in names
    assert not names & sys.stdlib_module_names


ENDING = """
import asyncio, contextlib, sys
import streamlit as st
from kubelapse.dashboard import internals

async def end(server):
    while not server.started:
        await asyncio.sleep(0.01)
    reader, writer = await asyncio.open_connection(*server.servers[0].sockets[0].getsockname())
    writer.write(b"GET /_stcore/health HTTP/1.1\\r\\nHost: localhost\\r\\n\\r\\n")
    await reader.readuntil(b"\\r\\n\\r\\n")
    internals.cut_connections(server)
    # Sooner than the server would close an idle connection.
    await asyncio.wait_for(reader.read(), 3)
    print("The connection was cut.")
    server.should_exit = True

@contextlib.asynccontextmanager
async def lifespan(_):
    ending = asyncio.create_task(end(internals.running_server()))
    yield
    await ending

config = {"server.address": "127.0.0.1", "server.port": int(sys.argv[1]), "server.headless": True}
st.App("page.py", lifespan=lifespan).run(config=config | {"browser.gatherUsageStats": False})
"""


def test_the_server_is_found_and_can_be_made_to_cut_its_connections_and_end(tmp_path):
    (tmp_path / "page.py").touch()
    command = [sys.executable, "-c", ENDING, str(free_port())]

    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)

    assert (done.returncode, "The connection was cut." in done.stdout) == (0, True), done.stderr
