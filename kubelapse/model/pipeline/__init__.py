"""What passes between the steps of a recorder's pipeline."""
