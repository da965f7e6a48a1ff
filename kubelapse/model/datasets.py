"""Every dataset, by name."""

from typing import Any

from kubelapse.model.daemonset import DAEMONSETS
from kubelapse.model.errors import UsageError, suggest
from kubelapse.model.fields import Dataset
from kubelapse.model.scale import SCALES

DATASETS: dict[str, Dataset[Any]] = {DAEMONSETS.name: DAEMONSETS, SCALES.name: SCALES}


def dataset_named(name: str) -> Dataset[Any]:
    try:
        return DATASETS[name.strip().lower()]
    except KeyError:
        raise UsageError(f"There is no dataset {name!r}. {suggest(name, DATASETS)}") from None
