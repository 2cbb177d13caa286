"""The self-contained HTML page that `explain` writes."""
