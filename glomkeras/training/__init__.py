"""The one fit path, and the run folder that it fills."""
