"""Internal: what all machine targets share."""
