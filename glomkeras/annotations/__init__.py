"""Outlines in and out."""
