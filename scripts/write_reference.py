"""Writes the generated parts of the docs: the columns of each dataset, and the table of incident types."""

import re
from pathlib import Path

from kubelapse.base.times import exact_duration
from kubelapse.incidents.rules import RULES
from kubelapse.model.datasets.catalog import DATASETS

DOCS = Path(__file__).parents[1] / "docs"
START, END = (
    "<!-- Written by `python -m scripts.write_reference`. -->\n",
    "\n<!-- End of the written part. -->\n",
)


def dataset_tables():
    for dataset in DATASETS.values():
        yield f"\n## {dataset.name}\n\n{dataset.help}\n\n| Column | Meaning |\n|---|---|\n"
        yield from (f"| `{column.name}` | {column.help} |\n" for column in dataset.columns)


def incident_table():
    yield "\n| Type | Hold | Severity | Raised when | One incident for each |\n|---|---|---|---|---|\n"
    for rule in RULES:
        hold = exact_duration(rule.hold)
        yield f"| `{rule.type}` | {hold} | {rule.severity} | {rule.raised_when} | {rule.one_for_each} |\n"


def pages():
    """Each page's path and its text, with the generated part up to date."""
    for name, lines in (("datasets.md", dataset_tables()), ("incidents.md", incident_table())):
        before, _, after = re.split(
            f"{re.escape(START)}(.*){re.escape(END)}", (DOCS / name).read_text(), flags=re.DOTALL
        )
        yield DOCS / name, before + START + "".join(lines) + END + after


if __name__ == "__main__":
    for path, text in pages():
        path.write_text(text)
