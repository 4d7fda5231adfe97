"""Reading and writing text files."""

import os


def read(path: str) -> str:
    """The text of a file, which is empty if the file cannot be read."""
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def write(path: str, text: str, mode: int = 0o644) -> None:
    """Leaves a file alone if it has this text, so that a second run changes nothing."""
    if read(path) != text:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "w", encoding="utf-8") as file:
            file.write(text)
        os.chmod(path, mode)
