"""Score outlines against labels."""
