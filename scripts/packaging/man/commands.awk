# SPDX-License-Identifier: MIT
#
# Writes a man page into the current folder for each page among the records of help.awk.

# Sets what is typed as it stands in bold, and what stands for something in italics.
function syntax(text, result, word)
{
	while (match(text, /[-A-Za-z][-A-Za-z0-9]*/)) {
		word = substr(text, RSTART, RLENGTH)
		result = result escape(substr(text, 1, RSTART - 1)) \
			(word ~ /^[A-Z]/ ? "\\fI" : "\\fB") escape(word) "\\fR"
		text = substr(text, RSTART + RLENGTH)
	}
	return result escape(text)
}

function finish(file)
{
	if (name == "")
		return
	file = name ".1"
	printf "%s.SH SYNOPSIS\n%s.SH DESCRIPTION\n%s", head, usage, body >file
	if (examples != "")
		printf ".SH EXAMPLES\n.EX\n%s.EE\n", examples >file
	printf ".SH \"SEE ALSO\"\n%s.BR libxcap (3)\n", related >file
	printf ".PP\nThe manual is installed in\n.IR share/doc/xcap .\n" >file
	close(file)
	usage = body = examples = ""
}

BEGIN { FS = "\t" }

$1 == "page" {
	finish()
	name = $2
	gsub(/ /, "-", name)
	head = title(name, 1, name, $3)
	related = name == "xcapctl" ? ".BR xcap\\-cc (1),\n" : ".BR xcapctl (1),\n"
}
$1 == "usage" { usage = usage (usage == "" ? "" : ".br\n") syntax($2) "\n" }
$1 == "text" { body = body (body == "" ? "" : ".PP\n") prose($2) "\n" }
$1 == "option" || $1 == "item" { body = body ".TP\n" syntax($2) "\n" ($3 == "" ? "\\&" : prose($3)) "\n" }
$1 == "command" { body = body ".TP\n.BR " escape(name "-" $2) " (1)\n" prose($3) "\n" }
$1 == "example" { examples = examples escape($2) "\n" }

END { finish() }
