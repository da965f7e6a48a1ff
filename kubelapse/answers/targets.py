"""The answer of `kubelapse targets`."""

from kubelapse.answers.printout import Printout, Table
from kubelapse.answers.questions import TargetsQuestion
from kubelapse.answers.request import Asking
from kubelapse.base.words import listed
from kubelapse.history.figures.targets import COLUMNS, attainment_in_words
from kubelapse.model.workload import distinct_names


def targets(asking: Asking, question: TargetsQuestion) -> Printout:
    querier, printout = asking.querier, Printout()
    if not (configured := querier.targets.configured):
        printout.notes.append(
            "There are no targets. Add 'targets:' to a settings file, and name it with --config."
        )
    found = querier.attainments(asking.only, asking.past_moment(question.at))
    if question.output == "json":
        printout.json = [one.to_json() for one in found]
    elif found:
        names = distinct_names((one.about for one in found), asking.has_many_clusters)
        rows = [[one.name, names[one.about], *attainment_in_words(one)] for one in found]
        printout.blocks.append(Table(["TARGET", "WORKLOAD", *map(str.upper, COLUMNS)], rows))
    if unmatched := {target.name for target in configured} - {one.name for one in found}:
        printout.notes.append(f"No workload on record matches {listed(unmatched)}.")
    if configured and not found.observed.is_complete:
        printout.notes.append(
            f"{querier.history_note(asking.only, found.observed.span)} {found.observed}".strip()
        )
    return printout
