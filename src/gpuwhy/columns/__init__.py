"""The column library: joins, groups, intervals and tables, on whole NumPy arrays."""
