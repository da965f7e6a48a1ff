"""What teams set with annotations."""
