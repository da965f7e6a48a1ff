"""What a cluster says reaches chats and documents as text, and as nothing more."""

import json
import re
from datetime import UTC
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from markdown_it import MarkdownIt

from kubelapse.base.intervals import Interval
from kubelapse.history.figures.review import review_of
from kubelapse.history.incidents.incident_history import open_incidents
from kubelapse.history.story.postmortem import postmortem_of
from kubelapse.model.rows import EVERYTHING
from kubelapse.reports.markdown import postmortem_markdown
from kubelapse.reports.page import ReportPage
from tests.collecting.peers import serving
from tests.deploying.teams import ask
from tests.deploying.test_pagers import DASHBOARD, notify
from tests.world import deployment, node, replica, run_to, watch_all, watch_replicas

UNSEEN = "\0\x1b\u202e\u2066\u200f"
SAID = (
    f"@channel _@here x@everyone <!all> <at>b</at> [a](http://x.example) <http://x.example|b> {UNSEEN} "
    "app@sha256:1 **bold**\n# heading "
)


class _Chat(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"ok")

    def log_message(self, *_):
        pass


@pytest.fixture
def troubled(stage):
    trouble = {"progressing": "False", "progressingMessage": SAID + "*_" * 900}
    return run_to(watch_all(stage, deployments=[deployment("web", 0, **trouble)]), 16)


@pytest.fixture
def post_to(troubled, outside):
    def post(url):
        notify(troubled, url)
        [message] = server.posts
        return message

    server = ThreadingHTTPServer(("127.0.0.1", 0), _Chat)
    server.posts = []
    outside.append(server)
    with serving(server):
        yield post


def assert_only_text(shown):
    assert re.findall(rf"@(?:channel|here|everyone)|<!all|<http|[{UNSEEN}]", shown) == []
    assert "app@sha256:1" in shown


@pytest.mark.parametrize(
    ("url", "text_of"),
    [
        ("mmosts://chat.example/token", lambda post: post["text"]),
        (f"discord://{'1' * 24}/{'t' * 64}", lambda post: post["content"]),
        (
            "workflows://teams.example/flow/signature",
            lambda post: post["attachments"][0]["content"]["body"][-1]["text"],
        ),
    ],
    ids=["mattermost", "discord", "teams"],
)
def test_a_chat_that_renders_markdown_shows_one_link_and_mentions_nobody(post_to, url, text_of):
    html = MarkdownIt().render(text_of(post_to(url)))

    assert [link.partition("=")[0] for link in re.findall('href="([^"]*)"', html)] == [
        f"{DASHBOARD}/incidents?incident"
    ]
    assert set(re.findall(r"<(\w+)", html)) == {"p", "a"}
    assert "[a](http://x.example)" in html
    assert_only_text(html.replace("&lt;", "<"))


def test_slack_gets_no_markup_of_its_own_kind(post_to):
    post = post_to("slack://T1/B2/C3/#ops")

    [attachment] = post["attachments"]
    assert (post["mrkdwn"], "mrkdwn_in" in attachment, "<" in attachment["text"]) == (False, False, False)
    assert_only_text(attachment["text"])


def test_a_webhook_gets_a_line_for_each_part_with_no_control_character(post_to):
    text = post_to("jsons://hook.example")["message"]

    assert len(text.splitlines()) == 6
    assert_only_text(text)


def test_the_report_and_the_postmortem_keep_no_control_character(stage):
    failing = [replica("web", "web-0", "a", f"Odd{UNSEEN}Reason")]
    reader = ask(run_to(watch_replicas(stage, [deployment("web", 0, 1)], failing, nodes=[node("a")]), 16))
    [incident] = open_incidents(reader, EVERYTHING, reader.now)
    page = ReportPage(review_of(reader, EVERYTHING, Interval(stage.start, reader.now)), UTC)

    for document in (page.html(), postmortem_markdown(postmortem_of(reader, incident.id, EVERYTHING), UTC)):
        assert ("Odd" in document, set(UNSEEN) & set(document)) == (True, set())
