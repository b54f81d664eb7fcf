"""What runs a schedule on the target, with no controller."""
