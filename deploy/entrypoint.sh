#!/bin/sh
# numba reads its cache only where it may also write, so the compiled kernels move to /tmp.
bin=$(dirname "$0")
export NUMBA_CACHE_DIR="${TMPDIR:-/tmp}/textcls-kernels"
[ -d "$NUMBA_CACHE_DIR" ] || cp -R "$bin/../kernels" "$NUMBA_CACHE_DIR" 2>/dev/null
exec "$bin/textcls" "$@"
