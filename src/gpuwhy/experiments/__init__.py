"""What runs programs in order to measure them."""
