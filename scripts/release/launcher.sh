#!/bin/sh
# Starts fluxstrap on the system's glibc, or where there is none, as on Alpine, on the glibc beside it.
self=$0
if [ -L "$self" ]; then self=$(readlink -f "$self"); fi
case $self in */*) ;; *) self=./$self ;; esac
runtime=${self%/*}/@RUNTIME@

if [ ! -e "$runtime/@PROGRAM@" ]; then
  echo "fluxstrap: $runtime is missing. Unpack the whole zip, and link to this file in place of copying it." >&2
  exit 1
fi

# The system's comes first, as an LD_PRELOAD may need it. On musl, a file with the name of glibc's loader is an imitation.
if [ -e @SYSTEM_LOADER@ ] && [ -e /etc/ld.so.cache ] && [ ! -e @MUSL_LOADER@ ]; then
  exec "$runtime/@PROGRAM@" "$self" "$@"
fi
# LD_LIBRARY_PATH would reach git and ssh too. The loader expands $ORIGIN itself, so the path may hold a colon.
exec "$runtime/@LOADER@" --inhibit-cache --library-path '$ORIGIN' "$runtime/@PROGRAM@" "$self" "$@"
