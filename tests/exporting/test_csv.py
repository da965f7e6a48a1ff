import tracemalloc

import pytest

from kubelapse.exports.csv_format import write_csv
from kubelapse.history.tables.cells import cells
from kubelapse.model.datasets.daemonset import DAEMONSETS
from kubelapse.store import reader
from tests.product import parse_csv
from tests.stage import daemonset


def test_the_exact_form_of_a_file(stage):
    stage.at(1500).watch(daemonset("a", ready=0, labels={"é": "1"})).at(2000).lose_watch()

    header, added, unobserved, end = stage.csv().split("\r\n")

    assert header.startswith("time,event,cluster,namespace,name,uid,desiredNumberScheduled,")
    assert added.startswith("2026-03-01T00:00:01.500+00:00,added,prod,ns,a,uid-a,3,3,0,0,0,3,3,1,1,0,[],")
    assert ',"[""app:1""]",' in added
    assert unobserved == "2026-03-01T00:00:02.000+00:00,unobserved,prod,ns,a,uid-a" + "," * len(
        DAEMONSETS.fields
    )
    assert end == ""


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", "  =1"])
def test_text_that_a_spreadsheet_would_run_stays_text(stage, text):
    stage.watch(daemonset(text, owner=text))

    [row] = parse_csv(stage.csv())

    assert row["name"] == row["owner"] == f"'{text}"


@pytest.mark.every_store
def test_a_nul_is_kept_as_the_replacement_character(stage):
    stage.watch(daemonset("a", owner="a\0b"))
    assert parse_csv(stage.csv())[0]["owner"] == "a\ufffdb"


def test_commas_quotes_and_line_breaks_survive(stage):
    stage.watch(daemonset("a", owner='one, "two"\nthrée'))
    assert parse_csv(stage.csv())[0]["owner"] == 'one, "two"\nthrée'


def test_memory_does_not_grow_with_the_range(stage, tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "_PAGE", 200)
    stage.watch(daemonset("a")).at(10).change(*(daemonset("a", number % 3) for number in range(20_000)))

    def peak(rows):
        with (tmp_path / "out.csv").open("w", newline="") as file:
            tracemalloc.start()
            written = write_csv(
                file, DAEMONSETS, cells(DAEMONSETS, stage.timeline().rows(None, stage.start + 9 + rows))
            )
            used = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        assert written == rows
        return used

    peak(3000)
    assert peak(20_000) < 1.5 * peak(3000)
