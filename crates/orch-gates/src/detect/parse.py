"""Parses the files named on stdin. This text is put in single quotes, so it can hold none."""

import os
import sys


def parses(path: str) -> bool:
    try:
        with open(path, "rb") as source:
            compile(source.read(), path, "exec")
    except (SyntaxError, ValueError) as error:
        line = getattr(error, "lineno", None) or 1
        message = getattr(error, "msg", error)
        print(f"{path}:{line}: error: {message}")
        return False
    return True


def main() -> None:
    paths = sys.stdin.buffer.read().split(b"\0")[:-1]
    results = [parses(os.fsdecode(path)) for path in paths]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
