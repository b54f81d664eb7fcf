"""Shared libraries, worked out from the files. Nothing here runs or maps one, as ldd would."""
