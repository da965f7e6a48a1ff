import pytest

from kubelapse.model.causes.causes import Refused
from kubelapse.model.causes.refusals import refusal
from kubelapse.model.causes.verdicts import verdicts_in, verdicts_in_words


@pytest.mark.parametrize(
    "message",
    [
        "0/3 nodes are available: 1 Insufficient cpu, 2 node(s) didn't satisfy plugin(s) [NodeAffinity]. "
        "no new claims to deallocate, preemption: 0/3 nodes are available: 1 No preemption victims found.",
        "0/90 nodes are available: 1 Insufficient cpu, 89 node(s) didn't match Pod's node affinity/selector.",
        "0/9 nodes are available: 1 Insufficient cpu, 8 node is filtered out by the prefilter result.",
        "0/1 nodes are available: 1 Insufficient cpu.",
    ],
)
def test_the_schedulers_message_does_not_change_as_other_nodes_join(message):
    assert verdicts_in_words(verdicts_in(message)) == "Insufficient cpu"


@pytest.mark.parametrize("prefix", ["", "(combined from similar events): "])
def test_a_refusal_loses_the_pods_random_name(prefix):
    message = (
        f'{prefix}Error creating: pods "agent-x7k2p" is forbidden: violates PodSecurity "baseline:latest"'
    )
    assert refusal(message) == Refused("AdmissionDenied", 'violates PodSecurity "baseline:latest"')
