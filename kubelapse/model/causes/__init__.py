"""Why something is wrong: as data, read from the cluster's messages, and put into words."""
