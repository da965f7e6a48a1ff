"""Which rows an export holds. A page's download link and `kubelapse export` ask in the same terms."""

import shlex
from typing import NamedTuple

from kubelapse.base.errors import UsageError, suggest
from kubelapse.base.labels import format_selector
from kubelapse.base.times import exact_duration
from kubelapse.config.cadence import Cadence
from kubelapse.history.page_url import PageUrl, stamp
from kubelapse.model.datasets.catalog import NEEDED, OPTIONS
from kubelapse.model.datasets.fields import Dataset
from kubelapse.model.datasets.listings import DIFFERENCES
from kubelapse.model.datasets.summary import with_label_columns
from kubelapse.model.rows import EVERYTHING, Filter


class Selection(NamedTuple):
    dataset: Dataset
    filter: Filter = EVERYTHING
    since: int | None = None
    until: int | None = None
    step: Cadence | None = None
    # In place of a range: each object's row that was in force at this moment.
    at: int | None = None
    # Only the rows in which this column took a new value.
    changed: str = ""
    # Only the rows that have these values, each written as COLUMN=VALUE or COLUMN!=VALUE.
    where: tuple[str, ...] = ()
    # Of the timeline: the incident whose workloads, nodes and time it is about.
    incident: str = ""
    # Of an audit: how long a new node may be without the pod.
    grace: int = 0
    # Of the summary: the keys of the labels that get a column.
    labels: tuple[str, ...] = ()

    @property
    def table(self) -> Dataset:
        """The dataset, with all the columns that these rows have."""
        return with_label_columns(self.dataset, self.labels)

    def check(self) -> None:
        """Raises for a choice that would have no effect, since the file would then mislead."""
        dataset, filter = self.dataset, self.filter
        if self.at is not None and (self.since, self.until, self.step, self.changed) != (
            None,
            None,
            None,
            "",
        ):
            raise UsageError("Give 'at' without 'since', 'until', 'step' or 'changed'.")
        given = {
            "since": self.since is not None,
            "until": self.until is not None,
            "at": self.at is not None,
            "changed": self.changed,
            "step": self.step,
            "workload": filter.workload,
            "node": filter.node,
            "incident": self.incident,
            "grace": self.grace,
            "label": self.labels,
            "selector": filter.selector,
            "namespace_selector": filter.namespace_selector,
            "search": filter.search.strip(),
        }
        for name, is_given in given.items():
            if is_given and name not in OPTIONS[dataset]:
                raise UsageError(f"{name!r} does not apply to the dataset {dataset.name}. Leave it out.")
            if not is_given and name == NEEDED.get(dataset):
                raise UsageError(f"The dataset {dataset.name} needs {name!r}. Give it.")
        columns = [field.name for field in dataset.public_fields]
        if self.changed and self.changed not in columns:
            raise UsageError(
                f"{dataset.name} has no column {self.changed!r}. {suggest(self.changed, columns)}"
            )
        if dataset is DIFFERENCES and self.since is None:
            raise UsageError("Differences are between two moments. Give the first with 'since'.")

    def url(self, timezone: str) -> PageUrl:
        """Its download. Each parameter is named like the option of `kubelapse export`."""
        filter, workload = self.filter, self.filter.workload
        has_labels = "selector" in OPTIONS[self.dataset]
        times = {"since": self.since, "until": self.until, "at": self.at}
        return PageUrl(f"download/{self.dataset.name}.csv").changed(
            cluster=workload.cluster if workload else filter.clusters,
            namespace=filter.namespaces if "namespace" in OPTIONS[self.dataset] else None,
            selector=format_selector(filter.selector) if has_labels else "",
            namespace_selector=format_selector(filter.namespace_selector)
            if "namespace_selector" in OPTIONS[self.dataset]
            else "",
            search=filter.search if has_labels else "",
            workload=workload.path if workload else None,
            kind=workload.full_kind if workload else None,
            node=filter.node,
            **{name: stamp(time) for name, time in times.items() if time is not None},
            changed=self.changed,
            where=self.where,
            incident=self.incident,
            grace=exact_duration(self.grace) if self.grace else None,
            label=self.labels,
            timezone=timezone,
        )

    def command(self, timezone: str) -> str:
        options = (f"--{name.replace('_', '-')}={value}" for name, value in self.url(timezone).parameters)
        return shlex.join(("kubelapse", "export", self.dataset.name, *options))
