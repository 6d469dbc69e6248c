# SPDX-License-Identifier: MIT
#
# Turns the records of help.awk into the arms of a `case`, for xcap.bash or xcap.zsh. Takes the
# variables `shell` and `plugins`.

function quote(text)
{
	gsub(/'/, "'\"'\"'", text)
	return "'" text "'"
}

# What a placeholder stands for: a list of words, or a kind that begins with @.
function meaning(placeholder, text)
{
	if (placeholder ~ /^[a-z]+\|/) {
		gsub(/\|/, " ", placeholder)
		return placeholder
	}
	gsub(/ \([^)]*\)/, "", text)
	if (placeholder ~ /^(KEY|NAME)$/ && match(text, /^([a-z0-9]+, )+[a-z0-9]+ or [a-z]+(; or [a-z]+)?/)) {
		text = substr(text, 1, RLENGTH)
		gsub(/,|;? or/, "", text)
		return text
	}
	if (placeholder == "FORMAT")
		return substr(items, 2)
	if (placeholder ~ /^(PLUGIN|NAME\[=DATA\]|NAME\|ID)$/ && plugins != "")
		return plugins
	if (placeholder ~ /^(FILE|OUT|OLD|NEW|ARGS|PAGE)/)
		return "@file"
	if (placeholder ~ /^(DIR|PID|COMMAND|COMPILER)/)
		return "@" tolower(placeholder)
	return "@none"
}

function add_option(term, text, words)
{
	split(term, words, " ")
	if (!(words[1] in takes))
		options[++option_count] = words[1]
	takes[words[1]] = words[2]
	about[words[1]] = text
}

# Takes the options out of a line of usage. What is left of the first are the operands.
function add_usage(line, term)
{
	line = substr(line, length(name) + 1)
	while (match(line, /[ []--?[a-z][-a-z]*( [A-Z][A-Za-z.]*(\[=[A-Z]*\])?)?/)) {
		term = substr(line, RSTART + 1, RLENGTH - 1)
		line = substr(line, 1, RSTART) substr(line, RSTART + RLENGTH)
		add_option(term, "")
	}
	gsub(/OPTIONS|[][]|\.\.\.|--| \| /, " ", line)
	if (!usages++)
		operand_count = split(line, operands, " ")
}

# A name may be left out, or be followed by a file.
function operand_meaning(i, kind)
{
	kind = meaning(operands[i])
	return kind == "@none" && operands[i] == "FUNCTION" ? "@file" : kind
}

function print_bash(i, words, kinds)
{
	for (i = 1; i <= option_count; i++) {
		words = words " " options[i]
		if (takes[options[i]] != "")
			print "\t" quote(name " " options[i]) ") takes=" \
				quote(meaning(takes[options[i]], about[options[i]])) " ;;"
	}
	for (i = 1; i <= operand_count; i++)
		kinds = kinds " " quote(commands != "" ? substr(commands, 2) : operand_meaning(i))
	print "\t" quote(name) ") options=" quote(substr(words, 2)) " operands=(" substr(kinds, 2) ") ;;"
}

function zsh_action(kind)
{
	return kind in ZSH_ACTIONS ? ZSH_ACTIONS[kind] : "(" kind ")"
}

function zsh_option(option, text, spec)
{
	text = about[option]
	gsub(/[][]/, "", text)
	spec = "*" option (takes[option] == "" ? "" : option ~ /^--/ ? "=" : "+")
	spec = spec (text == "" ? "" : "[" text "]")
	if (takes[option] != "")
		spec = spec ":" takes[option] ":" zsh_action(meaning(takes[option], about[option]))
	return spec
}

function print_zsh(i, kind, place)
{
	print "\t" quote(name) ")\n\t\tsubcommands=(" described ")\n\t\tspecs=("
	for (i = 1; i <= option_count; i++)
		print "\t\t\t" quote(zsh_option(options[i]))
	for (i = 1; commands == "" && i <= operand_count; i++) {
		kind = operand_meaning(i)
		place = kind == "@command" ? "(-)*::" : operands[i] == "ARGS" ? "*" : i
		print "\t\t\t" quote(place ":" operands[i] ":" zsh_action(kind))
	}
	print "\t\t) ;;"
}

function finish()
{
	if (name == "")
		return
	add_option("--help", "say what it does")
	if (name == "xcapctl")
		add_option("--version", "print the version")
	if (shell == "bash")
		print_bash()
	else
		print_zsh()
	split("", takes)
	option_count = usages = 0
	items = commands = described = ""
}

BEGIN {
	FS = "\t"
	ZSH_ACTIONS["@file"] = "_files"
	ZSH_ACTIONS["@dir"] = "_files -/"
	ZSH_ACTIONS["@pid"] = "_pids"
	ZSH_ACTIONS["@command"] = " _normal"
	ZSH_ACTIONS["@compiler"] = " _command_names -e"
	ZSH_ACTIONS["@none"] = "()"
}

$1 == "page" { finish(); name = $2 }
$1 == "usage" { add_usage($2) }
$1 == "item" { items = items " " $2 }
$1 == "command" { commands = commands " " $2; described = described "\n\t\t\t" quote($2 ":" $3) }
$1 == "option" {
	count = split($2, terms, ", ")
	# In "-o, --output FILE", both take the file.
	if (count == 2 && terms[1] ~ /^-.$/ && match(terms[2], / .*/))
		terms[1] = terms[1] substr(terms[2], RSTART)
	for (n = 1; n <= count; n++)
		add_option(terms[n], $3)
}

END { finish() }
