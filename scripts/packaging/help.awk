# SPDX-License-Identifier: MIT
#
# Turns a command's --help into records, from which its man page and its completion are made.
# Takes the variables `name` and `summary`. Fields are parted by tabs:
#
#   page NAME SUMMARY    usage LINE    text PARAGRAPH    example LINE
#   option TERM TEXT     command TERM TEXT               item TERM TEXT    (any other list)

function flush()
{
	if (pending != "")
		print pending
	pending = ""
}

function start_entry(line, term, text, kind)
{
	term = line
	if (match(line, /  +/)) {
		term = substr(line, 1, RSTART - 1)
		text = substr(line, RSTART + RLENGTH)
	}
	kind = term ~ /^-/ ? "option" : has_commands ? "command" : "item"
	flush()
	pending = kind "\t" term "\t" text
}

BEGIN { print "page\t" name "\t" summary; part = "usage" }
NR == 1 { has_commands = index($0, "Usage: " name " COMMAND ") == 1 }
{ line = $0; sub(/^(Usage:)? +/, "", line) }

/^$/ { flush(); part = ""; next }
/^Examples?:$/ { flush(); part = "example"; next }
part != "" { print part "\t" line; next }
/^  [^ ]/ { start_entry(line); next }
/^ / && pending != "" || pending ~ /^text/ { pending = pending (pending ~ /\t$/ ? "" : " ") line; next }
{ flush(); pending = "text\t" line }

END { flush() }
