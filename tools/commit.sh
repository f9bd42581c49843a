#!/bin/sh
# Prints the commit of these sources. An archive's is in a file, and it may lie in another repository.
cd "$(dirname "$0")/.." || exit 1
{ [ -e .git ] && git describe --always --dirty --abbrev=12 || cat COMMIT; } 2>/dev/null || echo unknown
