"""From a manifest to batches of augmented patches."""
