// SPDX-License-Identifier: MIT
#include <locale.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#include "util/units.h"
#include "util/utf8.h"
#include "xcapctl/table.h"

#define GUTTER 2
#define NAME_WIDTH_WANTED 20
#define NAME_WIDTH_MIN 8
#define NAME_COLUMN_SHARE 3
#define ITEM_INDENT 13
#define ELLIPSIS "..."

static struct winsize terminal_size(void)
{
	struct winsize size = { 0 };

	if (!isatty(STDOUT_FILENO))
		return size;
	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	size.ws_col = size.ws_col ?: 80;
	size.ws_row = size.ws_row ?: 24;
	return size;
}

int terminal_width(void)
{
	return terminal_size().ws_col;
}

int terminal_height(void)
{
	return terminal_size().ws_row;
}

static int next_width(const char **text)
{
	static bool has_locale;
	u32 character = xcap_utf8_next(text);
	int width;

	if (character < 0x80)
		return 1;
	if (!has_locale)
		setlocale(LC_CTYPE, "C.UTF-8");
	has_locale = true;
	width = wcwidth((wchar_t)character);
	return width < 0 ? 1 : width;
}

/* How many bytes of the text fit in `columns`, and how wide they are. */
static size_t fitting(const char *text, int columns, int *width)
{
	const char *at = text, *next = text;

	for (*width = 0; *at; at = next) {
		int more = next_width(&next);

		if (*width + more > columns)
			break;
		*width += more;
	}
	return at - text;
}

static int width_of(const char *text)
{
	int width;

	fitting(text, INT32_MAX / 2, &width);
	return width;
}

static char *format_printable(const char *format, va_list args)
{
	char *text = xcap_vformat(format, args), *printable = xcap_printable(text);

	free(text);
	return printable;
}

void table_add_column(struct table *table, const char *title, int spare)
{
	*xcap_array_add(&table->columns) = (struct column){ title, spare };
	*xcap_array_add(&table->cells) = xcap_strdup(title);
}

void table_add_name_column(struct table *table, const char *title)
{
	table_add_column(table, title, 0);
	xcap_array_last(&table->columns)->left = true;
	xcap_array_last(&table->columns)->is_name = true;
}

void table_add(struct table *table, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	*xcap_array_add(&table->cells) = format_printable(format, args);
	va_end(args);
}

void table_add_duration(struct table *table, bool known, u64 ns)
{
	if (known && !ns)
		table_add(table, "0");
	else
		table_add(table, "%s", known ? duration_text(ns) : "-");
}

/* Returns the width that is left for the last column. */
static int hide_columns(struct table *table, int terminal)
{
	struct column *last = xcap_array_last(&table->columns);

	for (;;) {
		struct column *sparest = NULL;
		int left = terminal;

		for (struct column *column = table->columns.at; column < last; column++) {
			if (column->hidden)
				continue;
			left -= column->width + GUTTER;
			if (column->spare > (sparest ? sparest->spare : 0))
				sparest = column;
		}
		if (!sparest || left >= min(last->width, NAME_WIDTH_WANTED))
			return max(left, NAME_WIDTH_MIN);
		sparest->hidden = true;
	}
}

static void cut_cell(char **cell, int room)
{
	char *whole = *cell;
	int width;

	if (!room || width_of(whole) <= room)
		return;
	*cell = xcap_format("%.*s" ELLIPSIS,
			    (int)fitting(whole, room - (int)strlen(ELLIPSIS), &width), whole);
	free(whole);
}

void table_print(struct table *table)
{
	size_t count = table->columns.count;
	int terminal = terminal_width(), room, owed = 0;

	for (size_t i = 0; i < table->cells.count; i++) {
		struct column *column = &table->columns.at[i % count];

		if (terminal && column->is_name && i % count != count - 1)
			cut_cell(&table->cells.at[i],
				 max(terminal / NAME_COLUMN_SHARE, NAME_WIDTH_MIN));
		column->width = max(column->width, width_of(table->cells.at[i]));
	}
	room = terminal ? hide_columns(table, terminal) : 0;
	for (size_t i = 0; i < table->cells.count; i++) {
		const struct column *column = &table->columns.at[i % count];
		char *cell = table->cells.at[i];
		int padding = column->width - width_of(cell);

		if (i % count == count - 1) {
			cut_cell(&cell, room);
			printf("%*s%s\n", *cell ? owed : 0, "", cell);
			owed = 0;
		} else if (!column->hidden) {
			printf("%*s%s", owed + (column->left ? 0 : padding), "", cell);
			owed = GUTTER + (column->left ? padding : 0);
		}
		free(cell);
	}
	xcap_array_free(&table->cells);
	xcap_array_free(&table->columns);
}

/* The label stands in the first line's indent. */
static void wrap(const char *label, int indent, const char *text)
{
	int terminal = terminal_width(), width;

	do {
		size_t length =
			terminal ? fitting(text, max(terminal - indent, NAME_WIDTH_MIN), &width) :
				   strlen(text);
		const char *space = text[length] ? memrchr(text, ' ', length + 1) : NULL;

		if (space && space > text)
			length = space - text;
		printf("%-*s%.*s\n", indent, label, (int)length, text);
		text += length + strspn(text + length, " ");
		label = "";
	} while (*text);
}

void print_wrapped(const char *format, ...)
{
	va_list args;
	char *text;
	int indent;

	va_start(args, format);
	text = format_printable(format, args);
	va_end(args);
	indent = (int)strspn(text, " ");
	wrap("", indent, text + indent);
	free(text);
}

void print_item(const char *label, const char *format, ...)
{
	char margin[ITEM_INDENT + 1];
	va_list args;
	char *text;

	va_start(args, format);
	text = format_printable(format, args);
	va_end(args);
	snprintf(margin, sizeof(margin), "  %s", label);
	wrap(margin, ITEM_INDENT, text);
	free(text);
}
