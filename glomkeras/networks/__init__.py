"""Architectures and their starting weights."""
