"""The permission that a resource needs, and the words for having it in some namespaces only."""

from collections.abc import Sequence

_OUTSIDE = " outside "


def rule_for(scope: str) -> str:
    """`scope` is written as in `deployments.apps in shop`."""
    plural, _, group = scope.partition(" in ")[0].partition(".")
    # Only a custom resource has its scale read from the subresource.
    is_custom = group not in ("", "apps", "autoscaling", "certificates.k8s.io")
    resources, verbs = (
        (f"{plural}, {plural}/scale", "get, list, watch") if is_custom else (plural, "list, watch")
    )
    return f'{{apiGroups: ["{group}"], resources: [{resources}], verbs: [{verbs}]}}'


def with_exceptions(refusal: str, namespaces: Sequence[str]) -> str:
    return f"{refusal}{_OUTSIDE}{', '.join(namespaces)}" if namespaces else refusal


def exceptions_in(refusal: str) -> list[str]:
    return refusal.partition(_OUTSIDE)[2].split(", ")
