"""What an answer is given: a reader, and the question's filter and times as values."""

from dataclasses import replace
from datetime import tzinfo

from kubelapse.answers.questions import Question, ReadinessQuestion
from kubelapse.base.errors import UsageError
from kubelapse.base.intervals import Interval
from kubelapse.base.times import local_time, parse_time, parse_zone
from kubelapse.config.values import parse_filter
from kubelapse.history.figures.targets import Targets
from kubelapse.history.resolver import check_filter
from kubelapse.model.workload import Workload
from kubelapse.store.reader import Reader


class Request:
    """`zone` is that of whoever asks, and None stands for this machine's. The question's own comes first."""

    def __init__(self, reader: Reader, question: Question, zone: tzinfo | None, targets: Targets) -> None:
        self.reader = reader
        self.targets = targets
        self.chosen_zone = parse_zone(question.timezone) if question.timezone else None
        self.zone = self.chosen_zone or zone
        self.has_many_clusters = len(reader.clusters) > 1
        terms = (getattr(question, name, "") for name in ("namespace_selector", "selector", "search"))
        self.filter = parse_filter(question.clusters, question.namespaces, *terms)
        # A release can bring its namespace, which is a team's only once it is on record.
        may_come = reader.access.is_team and isinstance(question, ReadinessQuestion)
        check_filter(reader, replace(self.filter, namespaces=()) if may_come else self.filter)

    def path_of(self, workload: Workload) -> str:
        return f"{workload.path} in {workload.cluster}" if self.has_many_clusters else workload.path

    def written(self, moment: int) -> str:
        return local_time(moment, self.zone)

    def time(self, text: str | None) -> int | None:
        return None if text is None else parse_time(text, self.reader.now, self.zone)

    def past_moment(self, text: str | None) -> int:
        moment = parse_time("now" if text is None else text, self.reader.now, self.zone)
        if moment > self.reader.now:
            raise UsageError(f"{self.written(moment)} is in the future. Give a past time.")
        return moment

    def past_range(self, since: str, until: str | None) -> Interval:
        now = self.reader.now
        start, end = (parse_time(text, now, self.zone) for text in (since, "now" if until is None else until))
        if start >= min(end, now):
            raise UsageError(
                f"The range starts at {self.written(start)}, which is not before its end. "
                "Give an earlier --since."
            )
        return Interval(start, min(end, now))
