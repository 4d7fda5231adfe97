# Parses the files named on stdin. This text is put in single quotes, so it can hold none.
import os, sys

failed = False
for path in map(os.fsdecode, sys.stdin.buffer.read().split(b"\0")[:-1]):
    try:
        with open(path, "rb") as source:
            compile(source.read(), path, "exec")
    except (SyntaxError, ValueError) as error:
        failed = True
        line = getattr(error, "lineno", None) or 1
        print("%s:%d: error: %s" % (path, line, getattr(error, "msg", error)))
sys.exit(failed)
