"""The page that `provision status --html` writes. Only that flag should import it."""
