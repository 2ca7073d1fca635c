"""Open an image, read any region at any µm/px, and find its tissue."""
