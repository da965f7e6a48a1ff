"""The README's commands, run on the demo as it shows them."""

import re
import shlex
from pathlib import Path

README = (Path(__file__).parents[2] / "README.md").read_text()


def without_what_varies(line):
    """Times, pods' names and the nodes that the scheduler chose."""
    return re.sub(r"(to )?\d{4}-\d\d-\d\d \S+|the last [\w ]+ ago|checkout-\S+|general-\d+", "", line).split()


def test_each_console_example_prints_what_the_readme_shows(demo_store, product):
    product.env["KUBELAPSE_STORE"] = str(demo_store.location)
    examples = re.findall(r"^\$ kubelapse (.*)\n((?:(?!\$ |```).*\n)*)", README, re.MULTILINE)

    assert len(examples) == 2
    for command, shown in examples:
        printed = product.run(*shlex.split(command)).stdout
        assert without_what_varies(printed) == without_what_varies(shown), printed


def test_the_demo_tells_each_story(demo_store, product):
    product.env["KUBELAPSE_STORE"] = str(demo_store.location)

    found = product.json("incidents", "--since", "7d")
    said = " ".join(incident[part] for incident in found for part in ("title", "cause", "change"))

    for words in (
        "at its memory limit of 256Mi",
        "memory limit 512Mi to 256Mi, by argocd-controller",
        "general-15 was not ready in",
        "shop/cart is down (0 of 1)",
        "PodDisruptionBudget security/vault allows no disruption",
        "of an 80% target",
        "shop/checkout was stuck in a rollout",
    ):
        assert words in said
