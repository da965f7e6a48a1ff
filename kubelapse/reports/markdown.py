"""A timeline, and the draft of a postmortem, as Markdown."""

import re
from datetime import tzinfo

from jinja2 import Environment, PackageLoader, StrictUndefined

from kubelapse.base.times import to_datetime
from kubelapse.base.words import counted, listed, printable
from kubelapse.history.rows.observed import Answer
from kubelapse.history.story.postmortem import Postmortem, impact_in_words
from kubelapse.model.datasets.listings import TimelineEntry
from kubelapse.model.workload import distinct_names

_MOST_WORKLOADS = 20
_SIGNS = re.compile(r"[\\`*_\[\]<>|#~&$]")
# What GitHub would make a link or a mention of, however it is escaped, and the signs that can be escaped.
# An address is looked for only from the start of a word, which keeps the time linear.
_SPECIAL = re.compile(rf"(?P<address>(?<![\w+.-])[\w+.-]*(?:://|www\.|@)[^\s`|\\]*)|{_SIGNS.pattern}")
_BEFORE_PUNCTUATION = re.compile(r".*[\w/]")


def _as_text(value: object) -> str:
    """Every value goes through this, so that cluster text makes no link, tag, heading or table cell."""
    return _SPECIAL.sub(_escaped, printable(str(value)))


def _escaped(found: re.Match[str]) -> str:
    address = _BEFORE_PUNCTUATION.match(found["address"] or "")
    code, rest = (f"`{address[0]}`", found[0][address.end() :]) if address else ("", found[0])
    return code + _SIGNS.sub(r"\\\g<0>", rest)


_TEMPLATES = Environment(
    loader=PackageLoader("kubelapse.reports"),
    finalize=_as_text,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"counted": counted, "listed": listed}


def _render(
    template: str, timeline: Answer[TimelineEntry], zone: tzinfo | None, with_cluster: bool, **values: object
) -> str:
    return _TEMPLATES.get_template(template).render(
        timeline=timeline,
        zone=zone,
        zone_name=to_datetime(timeline.observed.span.start, zone).tzname(),
        with_cluster=with_cluster,
        clock=lambda moment: f"{to_datetime(moment, zone):%Y-%m-%d %H:%M:%S}",
        **values,
    )


def timeline_markdown(timeline: Answer[TimelineEntry], zone: tzinfo | None, with_cluster: bool) -> str:
    return _render("timeline.md", timeline, zone, with_cluster)


def postmortem_markdown(found: Postmortem, zone: tzinfo | None) -> str:
    return _render(
        "postmortem.md",
        found.timeline,
        zone,
        with_cluster=False,
        found=found,
        values=found.incident.values,
        names=distinct_names(found.incident.values.affected, with_cluster=False),
        most=_MOST_WORKLOADS,
        impact_in_words=impact_in_words,
    )
