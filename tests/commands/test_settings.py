from pathlib import Path

import pytest

from kubelapse.base.errors import UsageError
from kubelapse.base.locations import Url
from kubelapse.base.times import DAY, MINUTE, SECOND, parse_duration, parse_time, parse_zone
from kubelapse.config.load import load_settings

EXAMPLE = Path(__file__).parents[2] / "config" / "kubelapse.example.yaml"
SCHEDULE = "exports:\n  - name: daily\n    dataset: daemonsets\n    to: out\n"


@pytest.fixture
def load(tmp_path):
    def load(content, **flags):
        path = tmp_path / "settings.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_settings(path, **flags)

    return load


def test_flags_beat_variables_which_beat_the_file(load, monkeypatch):
    monkeypatch.setenv("KUBELAPSE_INTERVAL", "2s")
    monkeypatch.setenv("KUBELAPSE_PORT", "2")

    settings = load("interval: 1s\nport: 1\ncluster_name: file", port="3")

    assert (settings.cluster_name, settings.interval, settings.port) == ("file", 2 * SECOND, 3)


def test_the_variables_that_kubernetes_sets_beside_a_service_are_ignored(monkeypatch):
    monkeypatch.setenv("KUBELAPSE_PORT", "tcp://10.0.0.1:80")
    monkeypatch.setenv("KUBELAPSE_SERVICE_HOST", "10.0.0.1")
    assert load_settings().port == 8501


def test_paths_are_relative_to_the_file_or_the_home_folder(load, tmp_path):
    settings = load(f"store: ~/history.db\n{SCHEDULE}    every: 1h")
    assert (settings.store, settings.exports[0].to) == (Path.home() / "history.db", tmp_path / "out")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_like_a_clean_one(load, encoding):
    text = EXAMPLE.read_text()
    assert load(text.replace("\n", "\r\n").encode(encoding)) == load(text)
    assert load(text).exports


def test_a_lone_value_stands_for_a_list_and_stays_text(load):
    assert load("namespaces: no").namespaces == ("no",)
    assert load("namespaces: [007, kube-system]").namespaces == ("007", "kube-system")


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("port: 1\nintervall: 5s", "line 2: 'intervall' is not a setting. Did you mean 'interval'"),
        ("interval: 30", "line 1: '30' is not a duration"),
        ("port: 1\nport: 2", "line 2: 'port' is given twice"),
        ("port: 99999", "line 1: 'port' should be less than"),
        (f'{SCHEDULE}    cron: "0 25 * * *"', "line 5: '0 25 \\* \\* \\*' is not a cron line: bad hour"),
        (f"{SCHEDULE}    cron: */5 * * * *", "line 5: .* quote a value that starts with \\*"),
        (f"{SCHEDULE}    every: 1h\n    timezone: Berlin", "line 6: 'Berlin' is not a time zone"),
        (f"{SCHEDULE}    evry: 1h", "line 5: 'evry' is not a setting. Did you mean 'every'"),
        (SCHEDULE, "line 2: .* needs either 'cron' or 'every'"),
        ("exports:\n  - {name: ../up, dataset: scales, to: out, every: 1h}", "cannot start a file name"),
        ("max_size: 2000000,5GB", "line 1: '2000000,5GB' is not a size"),
        (f"{SCHEDULE}    every: 1h\n    selector: {{app: web}}", "line 6: Write a selector on one line"),
        ("just words", "must hold 'name: value' lines"),
        ("# " + "x" * 2_000_000, "over 1 MiB"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_mistake_is_named_with_its_line(load, content, said):
    with pytest.raises(UsageError, match=said):
        load(content)


@pytest.mark.parametrize(
    ("text", "length"),
    [("30 s", 30 * SECOND), ("7D", 7 * DAY), ("1h30m", 90 * MINUTE), ("1.5 hours", 90 * MINUTE)],
)
def test_durations_as_people_type_them(text, length):
    assert parse_duration(text) == length


@pytest.mark.parametrize(
    ("text", "size"), [("2GB", 2 * 10**9), ("500 mb", 5 * 10**8), ("1Gi", 2**30), ("1.5G", 15 * 10**8)]
)
def test_sizes_as_people_type_them(load, text, size):
    assert load(f"max_size: {text}").max_size == size


def test_times():
    noon, berlin = 1_772_366_400_000, parse_zone("europe/berlin")
    assert parse_time("2026-03-01T12:00:00Z", 0) == parse_time("2026-03-01 13:00", 0, berlin) == noon
    assert parse_time("90m", noon) == noon - 90 * MINUTE
    with pytest.raises(UsageError, match="Add an offset"):
        parse_time("2026-10-25 02:30", 0, berlin)


def test_a_variable_can_hold_the_whole_store(load, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgresql://me:secret@db/history")
    assert load("store: ${DATABASE_URL}").store == Url("postgresql://me:secret@db/history")


@pytest.mark.parametrize(
    ("rest", "shown"),
    [
        ("me:se/cr:et@db:5432/history?sslmode=require", "db:5432/history"),
        ("db/history?password=secret", "db/history"),
        ("me:secret?x=9@db/history", "…"),
        ("db/history?password=a@secret", "…"),
    ],
)
def test_a_url_is_shown_without_any_part_of_its_password(rest, shown):
    assert str(Url(f"postgresql://{rest}")) == f"postgresql://{shown}"
