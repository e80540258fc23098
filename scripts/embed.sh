#!/bin/sh
# usage: embed.sh NAME FILE
# Prints C that defines `const char NAME[]`: the file's bytes and a closing NUL.
set -eu
printf 'extern const char %s[];\nconst char %s[] =\n' "$1" "$1"
od -An -v -tx1 "$2" | sed 's/ /\\x/g; s/.*/"&"/'
printf '"";\n'
