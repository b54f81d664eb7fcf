"""HTTP requests, downloads and checksums."""
