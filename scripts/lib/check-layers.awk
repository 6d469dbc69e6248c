# SPDX-License-Identifier: MIT
#
# Usage: awk -f check-layers.awk Documentation/architecture.md FILE...
#
# A file of user/ may include only from its own folder, and from those above it in that page's table.

# The innermost listed folder that holds the path, or "".
function folder_of(path) {
	while (sub(/\/[^\/]*$/, "", path))
		if (path in rank)
			return path
	return ""
}

function complain(text) {
	print FILENAME ":" FNR ": " text " in the table of " ARGV[1] >"/dev/stderr"
	failed = 1
}

FILENAME == ARGV[1] {
	if (/^\| `user\//) {
		split($0, cells, "`")
		rank[cells[2]] = FNR
	}
	next
}

FNR == 1 {
	own = folder_of(FILENAME)
	if (own == "")
		complain("its folder is not")
}

own != "" && /^#[ \t]*include[ \t]*".*\// {
	split($0, parts, "\"")
	used = folder_of("user/" parts[2])
	if (used == "" || parts[2] ~ /\.\.\// || rank[used] > rank[own])
		complain(parts[2] " is not from a folder above " own)
}

END {
	exit failed
}
