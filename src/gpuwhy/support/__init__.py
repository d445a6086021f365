"""What any program needs: errors, progress, atomic files, units and threads."""
