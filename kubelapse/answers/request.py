"""What the answers have in common: reading a question's filter and times, and writing times back."""

from datetime import tzinfo
from hashlib import blake2b

import msgspec

from kubelapse.answers.questions import Question
from kubelapse.base.errors import UsageError
from kubelapse.base.intervals import Interval
from kubelapse.base.labels import parse_selector
from kubelapse.base.times import local_time, parse_time, parse_zone
from kubelapse.config.load import settings_from_flags
from kubelapse.history.querier import Querier
from kubelapse.model.rows import Filter


class Asking:
    """`zone` is that of whoever asks, and None stands for this machine's. The question's own comes first."""

    def __init__(self, querier: Querier, question: Question, zone: tzinfo | None) -> None:
        self.querier = querier
        self.chosen_zone = parse_zone(question.timezone) if question.timezone else None
        self.zone = self.chosen_zone or zone
        self.has_many_clusters = len(querier.clusters) > 1
        self.only = Filter(
            tuple(question.clusters),
            settings_from_flags(namespaces=question.namespaces).namespaces,
            parse_selector(getattr(question, "selector", "")),
            namespace_selector=parse_selector(getattr(question, "namespace_selector", "")),
        )
        querier.check(self.only)

    def written(self, moment: int) -> str:
        return local_time(moment, self.zone)

    def time(self, text: str | None) -> int | None:
        return None if text is None else parse_time(text, self.querier.now, self.zone)

    def past_moment(self, text: str | None) -> int:
        moment = parse_time("now" if text is None else text, self.querier.now, self.zone)
        if moment > self.querier.now:
            raise UsageError(f"{self.written(moment)} is in the future. Give a past time.")
        return moment

    def past_range(self, since: str, until: str | None) -> Interval:
        now = self.querier.now
        start, end = (parse_time(text, now, self.zone) for text in (since, "now" if until is None else until))
        if start >= min(end, now):
            raise UsageError(
                f"The range starts at {self.written(start)}, which is not before its end. "
                "Give an earlier --since."
            )
        return Interval(start, min(end, now))


def digest_of(*facts: object) -> str:
    return blake2b(msgspec.json.encode(facts), digest_size=8).hexdigest()
