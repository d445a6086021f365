"""Every event with its explanation, for the page and for Perfetto."""
