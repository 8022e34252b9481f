"""What the user asked for: overrides, experiment files and settings, checked and expanded."""
