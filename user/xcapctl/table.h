/* SPDX-License-Identifier: MIT */
/* Text that fits the terminal. In a pipe nothing is cut or wrapped. */
#ifndef XCAP_XCAPCTL_TABLE_H
#define XCAP_XCAPCTL_TABLE_H

#include "util/array.h"

struct column {
	const char *title;
	/* In a narrow terminal those with the highest number go first; 0 always stays. */
	int spare;
	bool left;    /* aligned so; the last column always is, and is cut to fit */
	bool is_name; /* cut to a share of the terminal */
	int width;
	bool hidden;
};

struct table {
	XCAP_ARRAY(struct column) columns;
	XCAP_ARRAY(char *) cells;
};

void table_add_column(struct table *table, const char *title, int spare);
/* For a column of names that may not be the last. */
void table_add_name_column(struct table *table, const char *title);
/* Row by row. Control characters are spelled out. */
printf_like(2, 3) void table_add(struct table *table, const char *format, ...);
void table_add_duration(struct table *table, bool known, u64 ns);
/* Prints it to standard output, and frees it. */
void table_print(struct table *table);

/* One paragraph. Leading spaces indent all its lines. */
printf_like(1, 2) void print_wrapped(const char *format, ...);
/* One paragraph, hanging from a label of at most 9 letters. */
printf_like(2, 3) void print_item(const char *label, const char *format, ...);
/* 0 if standard output is no terminal. */
int terminal_width(void);
int terminal_height(void);

#endif
