"""From a kubeconfig to a signed-in connection."""
