"""Runs kubelapse as a user would, in a home of its own."""

import csv
import io
import json
import os
import subprocess
import sys
import urllib.request
from types import SimpleNamespace

import psutil
import yaml

from kubelapse.base.locations import Url
from kubelapse.base.times import wall_clock
from kubelapse.exports.csv_format import write_csv
from kubelapse.history.collecting import problems_in
from kubelapse.history.tables.cells import read_cells
from kubelapse.history.tables.selection import Selection
from kubelapse.model.access import FULL_ACCESS
from kubelapse.model.datasets.catalog import DATASETS
from kubelapse.store.database import Store
from kubelapse.store.errors import NoStoreError
from kubelapse.store.reader import Reader
from tests.forking import Forked
from tests.waiting import free_port, wait_for

# An incident can list thousands of workloads in one cell.
csv.field_size_limit(2**30)


def parse_csv(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def having(rows, **cells):
    return [row for row in rows if all(row[name] == str(value) for name, value in cells.items())]


class Running:
    def __init__(self, process, log):
        self.process = process
        self._log = log

    @property
    def log(self):
        return self._log.read_text()

    @property
    def processes(self):
        """The command's own, and then the one for its readers if it records."""
        own = psutil.Process(self.process.pid)
        return [own, *own.children()]

    def stop(self):
        self.process.terminate()
        return self.process.wait(30)

    def wait_until_serving(self, port, path="/healthz", host="127.0.0.1"):
        self.url = f"http://{host}:{port}"

        def answers():
            assert self.process.poll() is None, self.log
            try:
                return urllib.request.urlopen(f"{self.url}{path}", timeout=5).status == 200
            except OSError:
                return False

        wait_for(answers, "the dashboard", timeout=120)
        return self


class Product:
    def __init__(self, home, is_forked=False):
        self.home = home
        self.store = home / "history.db"
        self.program = [sys.executable, "-m", "kubelapse"]
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.upper().startswith(("KUBE", "AWS_", "XDG_", "PYTHONDONTWRITE"))
            and not name.upper().endswith("_PROXY")
        }
        self.env = inherited | {"HOME": str(home), "KUBELAPSE_STORE": str(self.store), "TZ": "UTC"}
        self.started = []
        # Forked unless `program` is to be run itself, which takes a second longer.
        self.is_forked = is_forked
        self._logs = 0
        self._opened = None
        self.clock = wall_clock

    def close(self, quietly=False):
        if self._opened:
            self._opened.close()
        for running in self.started:
            running.process.kill()
            running.process.wait()
            if not quietly:
                print(running.log[-3000:])
        self.started = []

    def use(self, kubeconfig):
        self.env["KUBECONFIG"] = str(kubeconfig)

    def configure(self, **settings):
        path = self.home / "settings.yaml"
        path.write_text(yaml.safe_dump(settings))
        self.env["KUBELAPSE_CONFIG"] = str(path)

    def use_store(self, url):
        self.store, self.env["KUBELAPSE_STORE"] = Url(url), url

    def run(self, *arguments, status=0):
        stdout, stderr = self._new_log(), self._new_log()
        returncode = self._spawn(arguments, stdout, stderr).wait(120)
        done = SimpleNamespace(stdout=stdout.read_bytes().decode(), stderr=stderr.read_bytes().decode())
        assert "Traceback" not in done.stderr, done.stderr
        assert returncode == status, done.stderr
        return done

    def _new_log(self):
        self._logs += 1
        path = self.home / f"output-{self._logs}.log"
        path.touch()
        return path

    def _spawn(self, arguments, stdout, stderr):
        arguments = list(map(str, arguments))
        if self.is_forked:
            return Forked(arguments, self.env, self.home, stdout, stderr)
        return self._execute([*self.program, *arguments], stdout, stderr)

    def _execute(self, command, stdout, stderr):
        with stdout.open("a") as out, stderr.open("a") as err:
            return subprocess.Popen(
                command, env=self.env, cwd=self.home, stdin=subprocess.DEVNULL, stdout=out, stderr=err
            )

    def json(self, *arguments, status=0):
        return json.loads(self.run(*arguments, "-o", "json", status=status).stdout)

    def export(self, *arguments):
        return parse_csv(self.run("export", *arguments).stdout)

    def start(self, *arguments):
        log = self._new_log()
        self.started.append(Running(self._spawn(arguments, log, log), log))
        return self.started[-1]

    def start_peer(self, *command):
        """Another program, which ends with the test."""
        log = self._new_log()
        self.started.append(Running(self._execute(command, log, log), log))
        return self.started[-1]

    def serve(self, *arguments, command="serve"):
        port = free_port()
        flag = "--metrics-port" if command == "collect" else "--port"
        return self.start(command, flag, port, *arguments).wait_until_serving(port)

    def read(self, question):
        """`question(reader)`, or nothing while there is no store. Quick enough to poll."""
        try:
            self._opened = self._opened or Store(self.store)
        except NoStoreError:
            return []
        return question(Reader(self._opened, FULL_ACCESS, self.clock))

    def rows(self, dataset, **cells):
        def export(reader):
            file = io.StringIO(newline="")
            write_csv(file, DATASETS[dataset], read_cells(reader, Selection(DATASETS[dataset])))
            return parse_csv(file.getvalue())

        return having(self.read(export), **cells)

    def wait_for_row(self, dataset, **cells):
        return wait_for(lambda: self.rows(dataset, **cells), f"a row of {dataset} with {cells}")[-1]

    def wait_for_state(self, dataset, name, **cells):
        """Until the object's latest row has these cells."""

        def latest():
            return having(self.rows(dataset, name=name)[-1:], **cells)

        return wait_for(latest, f"{name} to have {cells}")[0]

    def problems(self):
        return [
            str(problem)
            for problem in self.read(
                lambda reader: problems_in(Reader(reader.store, FULL_ACCESS, self.clock))
            )
        ]

    def wait_until_recorded(self, seconds=0):
        """Until the recorder has sealed this far past the present."""
        moment = wall_clock() + seconds * 1000
        wait_for(
            lambda: any(
                self.read(lambda reader: [cluster.sealed > moment for cluster in reader.clusters.values()])
            )
        )

    def incidents(self):
        """Every incident so far, as it last was."""
        last = {row["id"]: row for row in self.rows("incidents")}
        return [
            row | {name: json.loads(row[name]) for name in ("workloads", "nodes")} for row in last.values()
        ]

    def wait_for_incident(self, holds=lambda incident: True, **cells):
        def matching():
            return [incident for incident in having(self.incidents(), **cells) if holds(incident)]

        return wait_for(matching, f"an incident with {cells}")[0]
