# SPDX-License-Identifier: MIT
#
# Writes the man page `page` from the public header `header`, and prints the calls that it covers.
# The page keeps the header's order, as its comments refer to each other. It leaves out the bodies of
# functions and macros, and all whose name ends in an underscore.

function untab(line, at)
{
	while ((at = index(line, "\t")))
		line = substr(line, 1, at - 1) substr("        ", (at - 1) % 8 + 1) substr(line, at + 1)
	return line
}

function add_comment(line)
{
	sub(/ *\*\/$/, "", line)
	sub(/^(\/\*| \*) ?/, "", line)
	if (line ~ /^\t/) {
		comment = comment (verbatim ? "" : ".PP\n.EX\n") escape(untab(substr(line, 2))) "\n"
		verbatim = 1
		return
	}
	if (verbatim)
		comment = comment ".EE\n"
	verbatim = 0
	if (line != "")
		comment = comment (gap && comment != "" ? ".PP\n" : "") prose(line) "\n"
	gap = line == ""
}

function add_call(name, prototype)
{
	calls = calls ", " name
	synopsis = synopsis ".HP\n\\fB" escape(prototype) "\\fR\n"
	heading = heading (heading == "" ? "" : ", ") name "()"
	code = code ".HP\n\\fB" escape(prototype) "\\fR\n"
	print name
}

# Takes a whole declaration outside any braces.
function add_declaration(text, name)
{
	gsub(/XCAP_API |__attribute__\(\(__[a-z_]*(\("[a-z]*"\))?\)\) ?/, "", text)
	gsub(/[ \t]+/, " ", text)
	sub(/^[A-Z_]*INLINE_ /, "static inline ", text)
	sub(/ ?\\$/, "", text)
	if (text ~ /_\(/) {
		hidden = 1
	} else if (match(text, /[A-Za-z_0-9]+\(/)) {
		name = substr(text, RSTART, RLENGTH - 1)
		add_call(name, text (text ~ /^#|;$/ ? "" : ";"))
	} else {
		add_code(text)
	}
}

function add_code(line)
{
	line = untab(line)
	sub(/^        /, "    ", line)
	listing = listing escape(line) "\n"
}

function flush()
{
	if (!hidden && heading != "")
		body = body ".SS \"" heading "\"\n" code (comment == "" ? "" : ".PP\n" comment)
	else if (!hidden && comment != "")
		body = body (body == "" ? "" : ".PP\n") comment
	if (!hidden && listing != "")
		body = body ".PP\n.EX\n" listing ".EE\n"
	comment = code = listing = heading = ""
	hidden = 0
}

NR == 1 { next }
NR == 3 { summary = $0; sub(/^ \* ([^:]*: )?/, "", summary); sub(/[.,].*/, "", summary) }

in_macro { in_macro = /\\$/; next }
in_body { in_body = !/^}/; next }
in_type { add_code($0); in_type = !/^}/; next }
in_comment || /^\/\*/ {
	if (!in_comment && code listing != "")
		flush()
	add_comment($0)
	in_comment = !/\*\/$/
	next
}

/^$/ { flush(); next }
/^{/ { in_body = 1; next }
/^#(if|endif|include)|^extern "C"|^}$|^#define (XCAP_API |[A-Z_]*_H$)/ { next }
/^#define [A-Z_]*_[ (]/ { in_macro = /\\$/; hidden = 1; next }
/^#define [A-Z_]*\(/ { in_macro = /\\$/; sub(/\).*/, ")"); add_declaration($0); next }
/^#define/ { add_code($0); next }
/^(struct|enum|union) [a-z_]* {/ { add_code($0); in_type = !/};$/; next }

{ declaration = declaration (declaration == "" ? "" : " ") $0 }
/;$/ || /\)$/ && !/\)\)$/ { add_declaration(declaration); declaration = "" }

END {
	flush()
	file = page ".3"
	printf "%s", title(page, 3, page calls, tolower(substr(summary, 1, 1)) substr(summary, 2)) >file
	printf ".SH SYNOPSIS\n.B #include <%s>\n%s", header, synopsis >file
	printf ".SH DESCRIPTION\n%s.SH \"SEE ALSO\"\n.BR xcapctl (1),\n.BR xcap\\-cc (1)\n", body >file
}
