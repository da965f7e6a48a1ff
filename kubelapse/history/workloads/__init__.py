"""One workload, or all of them: health, the pods behind it, rollouts and scaling."""
