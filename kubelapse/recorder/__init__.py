"""Records one cluster: runs its reflectors, and takes what they observe through the pipeline."""
