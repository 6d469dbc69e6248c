# SPDX-License-Identifier: MIT
#
# What the makers of man pages share. Takes the variables `version` and `date`.

function escape(text, result, i, c)
{
	for (i = 1; i <= length(text); i++) {
		c = substr(text, i, 1)
		result = result (c == "\\" ? "\\e" : c == "-" ? "\\-" : c == "'" ? "\\(aq" : c)
	}
	return (result ~ /^\./ ? "\\&" : "") result
}

# Sets `quoted` words in bold.
function prose(text)
{
	text = escape(text)
	while (match(text, /`[^`]*`/))
		text = substr(text, 1, RSTART - 1) "\\fB" substr(text, RSTART + 1, RLENGTH - 2) "\\fR" \
			substr(text, RSTART + RLENGTH)
	return text
}

function title(name, section, names, summary)
{
	return ".TH " toupper(name) " " section " " date " \"xcap " version "\" \"xcap manual\"\n" \
		".nh\n.ad l\n.SH NAME\n" names " \\- " escape(summary) "\n"
}
