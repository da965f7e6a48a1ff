"""Jobs and CronJobs: their runs, their outcomes, and whether they are late."""
