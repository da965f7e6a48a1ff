"""The report, and its schedule."""

import re
import threading
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller

from kubelapse.base.times import DAY, HOUR, MINUTE, format_time
from kubelapse.config.settings import Settings
from kubelapse.exports.scheduler import Scheduler
from kubelapse.history.collecting import conditions_in
from kubelapse.history.page_url import stamp
from kubelapse.model.access import FULL_ACCESS
from kubelapse.reports.deliveries import all_deliveries
from kubelapse.store.reader import Reader
from tests.cluster import objects
from tests.dashboard.reading import page, text_of
from tests.product import parse_csv
from tests.stage import START, Stage, daemonset
from tests.waiting import free_port, wait_for
from tests.world import AUTOSCALERS, DEPLOYMENTS, autoscaler, deployment, watch_all


def test_the_demos_report_has_every_part_and_needs_nothing_else(demo_store, product, visit):
    product.env["KUBELAPSE_STORE"] = str(demo_store.location)
    product.configure(targets=[{"name": "shop", "namespaces": "shop", "availability": 99.5}])

    since, until = (format_time(demo_store.played_until - days * DAY) for days in (3, 0))

    product.run("report", "--since", since, "--until", until, "--to", "week.html")

    html = (product.home / "week.html").read_text()
    text = text_of(html.replace("<div", " <div"))
    for words in (
        "Needs attention: 2 workloads missed a target",
        "Crash loop shop/cart 1, for 39 min",
        "Taint not tolerated logging/fluent-bit and security/falco 1, for",
        "shop/checkout shop: 99.5% missed: 99.3",
        "shop/checkout short for 1 h 30 min",
        "security/falco short for 3 h",
        "memory limit 512Mi to 256Mi, by argocd-controller rolled back",
        "4 got stuck or were rolled back",
        "1 of 3 runs failed",
        "shop/storefront at its maximum for 1",
    ):
        assert words in text, text
    # What mail clients drop, and the size at which Gmail cuts a message short.
    assert re.findall(r"<(?:script|svg|img|style|link)|url\(|http", html) == []
    assert len(html.encode()) < 100_000
    shown = visit("about:blank", viewport={"width": 390, "height": 800})
    shown.set_content(html)
    assert shown.evaluate("document.documentElement.scrollWidth") <= 390
    assert len(re.findall(rb"/Type /Page\b", shown.pdf(format="A4"))) <= 2


def test_what_was_not_observed_is_neither_fine_nor_zero(stage, product):
    watch_all(stage, deployments=[deployment("<b>web", 1)]).watch(scope=AUTOSCALERS).at(5 * MINUTE).stop()

    def report(since, until):
        return product.run("report", "--since", stamp(since), "--until", stamp(until), "--to", "-").stdout

    longer, empty = report(START - HOUR, START + 5 * MINUTE), report(START - DAY, START - HOUR)

    assert "No incident, as far as was observed." in longer
    assert "holds only the last 5 min of these 1 h 5 min" in longer
    assert "before: unknown" in longer
    assert ("&lt;b&gt;web" in longer, "<b><b>" in longer) == (True, False)
    assert "Unknown: no workload was observed" in empty


def test_an_autoscaler_that_flaps_is_named(stage, product):
    watch_all(stage, deployments=[deployment("web", 3)]).watch(autoscaler("hpa", "web"), scope=AUTOSCALERS)
    for turn in range(1, 8):
        stage.at(turn * MINUTE).change(deployment("web", 3 + turn % 2, 3 + turn % 2), scope=DEPLOYMENTS)
    stage.at(HOUR).stop()

    html = product.run("report", "--since", stamp(START), "--until", stamp(START + HOUR), "--to", "-").stdout

    assert "reversed 6 times" in html


class MailServer(list):
    """A real SMTP server. It keeps each message with its recipients."""

    def __init__(self):
        self.port, self.refused, self.on_data = free_port(), (), lambda: None
        self.url = f"mailto://127.0.0.1:{self.port}?from=kubelapse@example.com&to=boss@example.com"
        self.controller = Controller(self, hostname="127.0.0.1", port=self.port, server_hostname="localhost")

    async def handle_RCPT(self, server, session, envelope, address, options):
        envelope.rcpt_tos.append(address)
        return "550 No such user" if address in self.refused else "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.on_data()
        self.append((envelope.rcpt_tos, message_from_bytes(envelope.content, policy=policy.default)))
        return "250 OK"


@pytest.fixture
def mail():
    server = MailServer()
    server.controller.start()
    yield server
    server.controller.stop()


def scheduler(stage, **report):
    """A new one each time, as after a restart."""
    settings = Settings.model_validate({"reports": [{"name": "hourly", "every": "1h"} | report]})
    made = Scheduler(stage.store, list(all_deliveries(settings)), threading.Event(), stage.clock)
    made.register()
    return made


def problems(stage):
    return " ".join(map(str, conditions_in(Reader(stage.store, FULL_ACCESS, stage.clock))))


@pytest.mark.every_store
def test_each_window_reaches_the_folder_and_the_inbox_once_and_a_failure_holds_up_only_itself(
    stage, mail, tmp_path
):
    report = {"to": tmp_path / "out", "mail": mail.url, "keep": 2}
    scheduler(stage, **report)
    watch_all(stage, deployments=[deployment("web", 3)]).at(3 * HOUR + 2 * MINUTE).apply()
    mail.refused = ["boss@example.com"]

    scheduler(stage, **report).run_due()

    names = [
        f"hourly_20260301T0{n}0000Z_20260301T0{n + 1}0000Z.{end}" for n in (1, 2) for end in ("csv", "html")
    ]
    assert (sorted(path.name for path in report["to"].iterdir()), mail) == (names, [])
    assert (
        "export hourly (mail) is failing: Cannot mail the report: the mail server answered 550"
        in problems(stage)
    )
    assert "the mail server answered 550" in page(stage, "exports").text
    assert "example.com" not in page(stage, "exports").html

    mail.refused = []
    # Another replica tries while this one is sending.
    other = scheduler(stage, **report)
    mail.on_data = other.run_due
    scheduler(stage, **report).run_due()
    scheduler(stage, **report).run_due()

    assert [message["Subject"][:44] for _, message in mail] == [
        f"Workload report: hourly, Mar 01 0{n}:00 to Mar" for n in range(3)
    ]
    message = mail[-1][1]
    [attached] = message.iter_attachments()
    assert (attached.get_filename(), attached.get_content_type()) == (names[2], "text/csv")
    assert attached.get_payload(decode=True) == (report["to"] / names[2]).read_bytes()
    assert message.get_body(["html"]).get_content().split() == (report["to"] / names[3]).read_text().split()
    assert "No incident" in message.get_body(["plain"]).get_content()
    assert problems(stage) == ""


def test_an_address_that_is_gone_neither_repeats_nor_blocks_the_others_mail(stage, mail):
    report, mail.refused = {"mail": f"{mail.url},gone@example.com"}, ["gone@example.com"]
    scheduler(stage, **report)
    watch_all(stage, deployments=[deployment("web", 3)])

    for minutes in (61, 62, 121, 122):
        scheduler(stage.at(minutes * MINUTE).apply(), **report).run_due()

    assert [to for to, _ in mail] == [["boss@example.com"]] * 2
    assert "reached only some recipients" in problems(stage)


def test_collect_mails_a_report_and_doctor_and_cron_show_a_failure(bare, product, mail):
    objects.add_workload(bare.admin, "deployments", bare.namespace, "web", replicas=1)
    product.env["MAIL"] = mail.url
    product.configure(
        reports=[{"name": "often", "every": "2s", "mail": "${MAIL}", "namespaces": bare.namespace}]
    )
    running = product.start("collect")

    def attached_rows():
        return [
            row
            for _, message in mail
            for part in message.iter_attachments()
            for row in parse_csv(part.get_content())
        ]

    assert wait_for(attached_rows)[0]["name"] == "web"
    mail.refused = ["boss@example.com"]
    wait_for(lambda: "Cannot mail" in " ".join(product.problems()))
    running.stop()
    assert "often (mail)" in product.run("export", "--due", status=1).stderr
    assert "the mail server answered 550" in product.run("doctor").stdout
    del product.env["MAIL"]
    assert "${MAIL}, which is not set" in product.run("export", "--due", status=2).stderr


def hour_two(product):
    span = ("--since", stamp(START + HOUR), "--until", stamp(START + 2 * HOUR))
    return text_of(product.run("report", *span, "--to", "-").stdout.replace("<div", " <div"))


def test_a_few_observed_minutes_are_no_period_to_compare_with(stage, product):
    watch_all(stage.at(57 * MINUTE), deployments=[deployment("web", 3)]).at(2 * HOUR).stop()

    text = hour_two(product)

    assert "Less than half of the period before was observed" in text
    assert "Capacity delivered 100% before: unknown Incidents 0 before: unknown" in text
    assert "Before: 0" not in text


def test_a_cluster_that_was_not_observed_counts_as_neither_observed_nor_up(store, product):
    prod, dev = Stage(store), Stage(store, cluster="dev")
    for stage, hours in ((dev, 1), (prod, 2)):
        watch_all(stage, deployments=[deployment("web", 3)]).watch(scope=AUTOSCALERS).at(
            hours * HOUR - 5
        ).stop()

    text = hour_two(product)

    assert "0 of 1 before: 0 of 2 Time observed 49.99%, in part" in text
    assert "Not observed: everything in dev" in text


def test_a_deleted_agent_and_a_briefly_observed_autoscaler_are_named(stage, product):
    watch_all(stage, deployments=[deployment("web", 9, 9)], daemonsets=[daemonset("agent")])
    stage.watch(autoscaler("hpa", "web"), scope=AUTOSCALERS).at(62 * MINUTE).lose_watch(AUTOSCALERS)
    stage.at(70 * MINUTE).delete("uid-agent").at(2 * HOUR).stop()

    text = hour_two(product)

    assert "Deleted, and in no figure from then on: ns/agent." in text
    assert "1 of 1 did, as far as was observed" in text
