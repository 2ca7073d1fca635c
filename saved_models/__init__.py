"""The shipped model, in TF Serving's layout."""
