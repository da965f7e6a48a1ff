"""Commands and wiring. A command imports the heavy parts only when it runs."""
