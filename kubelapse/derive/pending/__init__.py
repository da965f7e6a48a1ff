"""Why a pod has no node: what lies behind the scheduler's words."""
