#!/usr/bin/env bash
# usage: tools/man_page.sh NESY [PREFIX]
# Prints nesy's man page, made from its --help so that the two cannot differ.
set -euo pipefail
nesy=$1 prefix=${2:-/usr/local}

# Text as roff that prints it unchanged.
escape() { sed -e 's/\\/\\e/g' -e 's/-/\\-/g' -e "s/'/\\\\(aq/g" -e 's/^\./\\\&./'; }

# A command's help: its usage, its prose, with indented lines kept as they are, and its options.
describe() {
    "$nesy" "$1" --help | escape | awk '
        NR == 1 { sub(/^usage: /, ""); print ".SS " $0; next }
        /^  \\-\\-/ {
            words = $2 ~ /^[A-Z][A-Z,=]*(\.[a-z]+)?$/ ? 2 : 1
            print ".TP\n\\fB" $1 "\\fR" (words == 2 ? " \\fI" $2 "\\fR" : "")
            while (words-- > 0) sub(/^ *[^ ]+ +/, "")
            print "\\&" $0
            next
        }
        NF == 0 { paragraph = 1; next }
        { print (paragraph ? ".PP\n" : "") $0 (/^ / ? "\n.br" : ""); paragraph = 0 }'
}

overview=$("$nesy" --help) version=$("$nesy" --version)
mapfile -t commands < <(awk '/^  [a-z]/ { print $1 }' <<<"$overview")
share=$(escape <<<"$prefix/share")

cat <<END
.TH NESY 1 "" "$(escape <<<"$version")" "User Commands"
.SH NAME
nesy \\- a multi\\-node neurosymbolic trainer
.SH SYNOPSIS
.B nesy
.I COMMAND
[options]
.br
.B nesy \\-\\-help
|
.B \\-\\-version
.SH DESCRIPTION
nesy learns concepts from labels that only constrain them. The same command line works alone, under
.BR mpirun (1)
and under
.BR srun (1).
END
escape <<<"$overview" | awk '/^  [a-z]/ { print ".TP\n.B " $1; sub(/^ *[^ ]+ +/, ""); print }'
echo '.SH COMMANDS'
for command in "${commands[@]}"; do describe "$command"; done
echo '.SH EXIT STATUS'
tr '\n' ' ' <<<"${overview#*Exit status: }" | sed 's/ $/\n/' | escape
cat <<END
.SH FILES
.TP
.I $share/nesy/conf
Configs to start from.
.TP
.I $share/nesy/slurm
Scripts that submit jobs.
.TP
.I $share/doc/nesy
The manual; begin with README.md.
.TP
.I \$XDG_CACHE_HOME/nesy
Decoded pictures and scenes, unless data.cache names another folder. By default under ~/.cache.
.SH EXAMPLES
.nf
nesy train $share/nesy/conf/mnadd\\-half.cfg \\-\\-out run
nesy eval run
.fi
END
