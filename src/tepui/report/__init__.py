"""Internal: corpus runs, diffs and pages."""
