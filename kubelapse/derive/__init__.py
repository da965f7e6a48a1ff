"""Works out records from other records: nodes, rollouts, placements, and what the incident rules look at."""
