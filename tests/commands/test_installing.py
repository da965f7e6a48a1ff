import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from playwright.sync_api import expect

from scripts import run
from tests.cluster import objects
from tests.tools import installed_programs

ROOT = Path(__file__).parents[2]


def call(*command, cwd=None):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """A repository of the working tree as it is now."""
    clone = tmp_path_factory.mktemp("clone")
    for name in ("pyproject.toml", "README.md", ".gitignore", "collectors", "dashboard"):
        shutil.copy(ROOT / name, clone, follow_symlinks=False)
    shutil.copytree(ROOT / "kubelapse", clone / "kubelapse")
    author = ("-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false")
    for command in (("init", "-q"), ("add", "."), (*author, "commit", "-qm", "Copy")):
        call("git", *command, cwd=clone)
    return clone


def wheel(clone, folder):
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, clone)
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize("source", [wheel, lambda clone, _: f"git+file://{clone}"], ids=["wheel", "git"])
def test_installed_outside_the_checkout_every_command_works(clone, source, bare, product, visit):
    environment = product.home / "environment"
    venv.create(environment)
    packages = next(environment.glob("lib/*/site-packages"))
    # The dependencies come from this environment. Its link to the checkout does not come along.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    pip = (environment / "bin" / "python", "-m", "pip")
    offline = ("--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed")
    call(*pip, "install", "-q", *offline, source(clone, product.home / "dist"), cwd=product.home)
    product.program, product.is_forked = [environment / "bin" / "kubelapse"], False
    objects.add_workload(bare.admin, "daemonsets", bare.namespace, "agent")

    added = {path.name for path in packages.iterdir() if path.suffix != ".dist-info"}
    assert added == {"kubelapse", "dependencies.pth"}
    where = call(pip[0], "-c", "import kubelapse; print(kubelapse.__file__)", cwd=product.home)
    assert where.startswith(str(packages))
    product.run("doctor")
    product.run("collect", "--once")
    assert "agent" in product.run("status").stdout
    with_plugin = product.env | {"PATH": f"{environment / 'bin'}:{product.env['PATH']}"}
    kubectl = [installed_programs("peers") / "kubectl", "lapse", "status"]
    assert "agent" in subprocess.run(kubectl, env=with_plugin, capture_output=True, text=True).stdout
    assert product.export("daemonsets")[0]["name"] == "agent"
    command = "demo" if source is wheel else "serve"
    expect(visit(product.serve(command=command).url).get_by_text("Latest changes")).to_be_visible()


def test_make_run_starts_the_demo_only_where_there_is_no_kubeconfig_at_all(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    assert run.command(["--port", "9"]) == ["demo", "--port", "9"]
    assert "no kubeconfig" in capsys.readouterr().err

    (tmp_path / ".kube").mkdir()
    (tmp_path / ".kube" / "config").write_text("broken: [")
    assert run.command([]) == ["serve"]
