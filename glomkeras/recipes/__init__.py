"""A recipe: every setting of a run, read from YAML and checked before any work."""
