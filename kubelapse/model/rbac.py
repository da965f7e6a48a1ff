"""The permission that a resource needs."""


def rule_for(scope: str) -> str:
    """`scope` is written as in `deployments.apps in shop`."""
    plural, _, group = scope.partition(" in ")[0].partition(".")
    # Only a custom resource has its scale read from the subresource.
    is_custom = group not in ("", "apps", "autoscaling", "certificates.k8s.io")
    resources, verbs = (
        (f"{plural}, {plural}/scale", "get, list, watch") if is_custom else (plural, "list, watch")
    )
    return f'{{apiGroups: ["{group}"], resources: [{resources}], verbs: [{verbs}]}}'
