"""Write, version and run SavedModels."""
