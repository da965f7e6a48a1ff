"""What each reading command answers. The command line and the API both get it from here."""
