"""From a slide to measured outlines."""
