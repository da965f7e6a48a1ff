import re
from pathlib import Path

from kubelapse.config.incidents import HoldTimes, Ignore, IncidentSettings, Require
from kubelapse.config.load import names_of
from kubelapse.config.maintenance import Maintenance
from kubelapse.config.routes import Route
from kubelapse.config.schedules import ReportSchedule, Schedule
from kubelapse.config.settings import Settings
from kubelapse.config.targets import Target
from scripts import write_reference

ROOT = Path(__file__).parents[2]


def test_the_reference_matches_the_field_tables_and_the_rules():
    for path, text in write_reference.pages():
        assert path.read_text() == text


def test_every_setting_is_documented():
    page = "".join(
        (ROOT / "docs" / name).read_text()
        for name in ("configuration.md", "incidents.md", "deployment.md", "reports.md")
    )
    names = [
        name
        for section in (
            Settings,
            Schedule,
            IncidentSettings,
            HoldTimes,
            Ignore,
            Require,
            Route,
            ReportSchedule,
            Target,
            Maintenance,
        )
        for name in names_of(section)
    ]
    assert [name for name in names if f"`{name}`" not in page] == []


def test_links_between_pages_lead_somewhere():
    links = [
        page.parent / target
        for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    ]
    assert links
    assert [link for link in links if not link.exists()] == []
