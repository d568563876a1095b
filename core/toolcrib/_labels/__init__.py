"""What can be said about one plugin: its manifest, and the label that is read from it."""
