"""One module declares each table. The names of columns and labels are part of the saved format: add, never rename."""
