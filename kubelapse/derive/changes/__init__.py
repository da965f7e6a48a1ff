"""What changed: rollouts, ConfigMaps, and the releases that brought them."""
