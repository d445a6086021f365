"""Why one call or activity took as long as it did."""
