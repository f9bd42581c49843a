"""`nesy` and `python -m nesy`: the program that was built with this package."""

import os
import signal
import sys

from nesy._library import NATIVE


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that outlasts exec
    os.execv(NATIVE / "nesy", ["nesy", *sys.argv[1:]])


if __name__ == "__main__":
    main()
