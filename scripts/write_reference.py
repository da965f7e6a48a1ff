"""Writes the column tables of docs/datasets.md from the field tables."""

from pathlib import Path

from kubelapse.model.datasets import DATASETS

PAGE = Path(__file__).parents[1] / "docs" / "datasets.md"
MARK = "<!-- From here on, written by `python -m scripts.write_reference`. -->\n"


def reference():
    for dataset in DATASETS.values():
        yield f"\n## {dataset.name}\n\n{dataset.help}\n\n| Column | Meaning |\n|---|---|\n"
        yield from (f"| `{column.name}` | {column.help} |\n" for column in dataset.columns)


def page():
    return PAGE.read_text().partition(MARK)[0] + MARK + "".join(reference())


if __name__ == "__main__":
    PAGE.write_text(page())
