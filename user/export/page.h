/* SPDX-License-Identifier: MIT */
/* The files of page/, and the library that they draw with, as they were when this was built. */
#ifndef XCAP_EXPORT_PAGE_H
#define XCAP_EXPORT_PAGE_H

#include <stdio.h>

/* All that comes before the trace's document, and all that comes after. */
void xcap_page_write_head(FILE *out);
void xcap_page_write_tail(FILE *out);

#endif
