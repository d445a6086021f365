"""Several traces as the ranks of one job."""
