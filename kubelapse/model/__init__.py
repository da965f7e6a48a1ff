"""The data that the other packages share: records, workloads, field tables and causes."""
