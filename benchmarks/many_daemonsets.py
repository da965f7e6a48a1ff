"""1,000 DaemonSets on 5,000 nodes, each of which selects five."""

from benchmarks import manifests, pages
from benchmarks.measuring import cost, memory, timed
from benchmarks.replaying import ReplayingServer
from kubelapse.store.database import Store
from tests.waiting import wait_for

SELECTED = 5


def run(folder, share):
    nodes = int(5000 * share)
    daemonsets = nodes // SELECTED
    server = ReplayingServer(
        nodes=(nodes, manifests.node),
        daemonsets=(
            daemonsets,
            lambda one: manifests.daemonset(one, SELECTED, nodeSelector={"rack": str(one)}),
        ),
        pods=(nodes, lambda node: manifests.pod(node // SELECTED, node, 0)),
    )
    with server.serving(folder) as product:
        running = product.start("collect")
        seconds = timed(lambda: wait_for(lambda: len(product.rows("coverage")) >= daemonsets, timeout=600))
        with Store(product.store) as store:
            yield (
                f"{daemonsets * nodes:,} pairs and {nodes:,} pods: recorded in {seconds:.1f} s, "
                f"peak {memory(running.process.pid):.0f} MB, {store.size() / 1e6:.1f} MB of disk"
            )
            assert len(product.json("why", "system/agent-3")["nodes"]) == nodes
            yield f"why: {cost([*product.program, 'why', 'system/agent-3'], product.env)}"
            urls = {
                "": ["Latest changes", True],
                "daemonsets?workload=system/agent-3": ["Counters", True],
                "nodes?group=pool": ["Nodes", False],
                f"nodes?node={manifests.node_name(19)}": ["What happened", True],
            }
            yield from pages.measure(store, product, urls)
