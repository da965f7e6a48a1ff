"""The recipes of docs/releases.md, run as they are written, with real Helm."""

import os
import re
import sys
from pathlib import Path

from kubelapse.base.times import SECOND
from tests.cluster.containers import Ending, Program
from tests.releasing.conftest import hear, image_of
from tests.tools import installed_programs

PAGE = (Path(__file__).parents[2] / "docs" / "releases.md").read_text()


def start_recipe(scene, heading, tag, soak, prefix=""):
    product = scene.product
    if not (chart := product.home / "chart").exists():
        chart.symlink_to(Path(__file__).parent / "chart")
    path = os.pathsep.join(map(str, (Path(sys.executable).parent, installed_programs("peers"), os.defpath)))
    product.env |= {"PATH": path, "NAMESPACE": scene.namespace, "TAG": tag, "SOAK": soak}
    recipe = re.search(rf"## {heading}\n.*?```sh\n(.*?)```", PAGE, re.DOTALL)[1]
    return product.start_peer("sh", "-c", prefix + recipe)


def test_a_release_passes_a_late_sync_is_awaited_and_a_late_crash_is_rolled_back(scene):
    # It is Ready for 20 s of each run, which a gate with no soak would take for a success.
    crashing = Program(Ending.EXIT, lives=20 * SECOND, exit_code=7)
    scene.kubelet.set_failure(lambda pod: crashing if image_of(pod).endswith("web:3") else None, speed=15)
    names = [f"{scene.namespace}/{name}" for name in ("agent", "web", "db")]

    install = start_recipe(scene, "With Helm", "1", "3s")
    assert install.process.wait(60) == 0, install.log
    assert re.findall(r"(\S+) is ready", install.log) == names

    gate = start_recipe(scene, "With Argo CD", "2", "3s", prefix="exec ")
    hear(gate, "web: it still has the image registry.example.com/web:1")
    sync = f"helm upgrade shop ./chart -n {scene.namespace} --set tag=2"
    assert scene.product.start_peer("sh", "-c", sync).process.wait(60) == 0
    assert gate.process.wait(60) == 0, gate.log
    assert [image_of(pod) for pod in scene.pods("agent")] == ["registry.example.com/agent:2"] * 2

    upgrade = start_recipe(scene, "With Helm", "3", "1m")
    assert upgrade.process.wait(60) == 1, upgrade.log
    assert re.search(r"/web has failed: web-\S+ is in a crash loop.* code 7", upgrade.log), upgrade.log
    template = scene.admin.get("deployments", scene.namespace, "web")["spec"]["template"]
    assert image_of(template) == "registry.example.com/web:2"
