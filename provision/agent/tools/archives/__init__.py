"""Reading tar and zip archives, and unpacking them whole or not at all."""
