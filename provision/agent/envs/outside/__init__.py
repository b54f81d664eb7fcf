"""What Python finds outside an env: sys.path, the stack below, the user site and shared libraries."""
