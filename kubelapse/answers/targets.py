"""The answer of `kubelapse targets`."""

from collections.abc import Iterator

from kubelapse.answers.printout import Table
from kubelapse.answers.questions import TargetsQuestion
from kubelapse.answers.reply import Reply
from kubelapse.answers.request import Request
from kubelapse.base.words import joined, listed
from kubelapse.history.collecting import history_note
from kubelapse.history.figures.targets import attainment_in_words
from kubelapse.history.rows.observed import Answer
from kubelapse.model.datasets.listings import Attainment
from kubelapse.model.workload import distinct_names


def answer(request: Request, question: TargetsQuestion) -> Reply[Answer[Attainment]]:
    reader, configured = request.reader, request.targets.configured
    found, notes = request.targets.attainments(reader, request.filter, request.past_moment(question.at)), []
    if not (configured or found):
        notes.append(
            "There are no targets. Add 'targets:' to a settings file, and name it with --config. "
            "Or annotate a workload with kubelapse/target."
        )
    unmatched = {target.name for target in configured} - {attainment.name for attainment in found}
    # Those are other teams'.
    if unmatched and not reader.access.is_team:
        notes.append(f"No workload on record matches {listed(unmatched)}.")
    if (configured or found) and not found.observed.is_complete:
        notes.append(
            joined(" ", history_note(reader, request.filter, found.observed.span), str(found.observed))
        )

    def tables() -> Iterator[Table]:
        names = distinct_names((attainment.about for attainment in found), request.has_many_clusters)
        if rows := [
            [standing, figure, names[attainment.about], attainment.name, wanted, budget, note]
            for attainment in found
            for standing, figure, wanted, budget, note in [attainment_in_words(attainment)]
        ]:
            table = Table(["STATE", "ATTAINED", "WORKLOAD", "TARGET", "WANTED", "BUDGET LEFT", "NOTE"], rows)
            yield table.without("NOTE", not any(row[-1] for row in rows))

    return Reply(found, notes, tables)
