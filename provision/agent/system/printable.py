"""Text that a teammate chose must not control the terminal of whoever reads it."""


def printable(line: str) -> str:
    return "".join(c if " " <= c < "\x7f" or c > "\x9f" or c == "\t" else ascii(c)[1:-1] for c in line)
