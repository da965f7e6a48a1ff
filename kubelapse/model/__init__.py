"""Records, field tables and the small languages for times and labels."""
