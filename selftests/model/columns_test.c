// SPDX-License-Identifier: GPL-2.0
/* Splitting records into columns, for every count that leaves another remainder of a vector. */
#include "lib/collect/record_columns.h"

#undef min
#undef max
#undef ARRAY_SIZE
#include "kselftest_harness.h"

#define COUNT_MAX (3UL * COLUMN_LANES)
#define UNTOUCHED 0

TEST(each_field_goes_to_its_column_and_no_further)
{
	struct xcap_record records[COUNT_MAX + 1];

	for (u32 i = 0; i <= COUNT_MAX; i++)
		records[i] =
			(struct xcap_record){ 100 + i, 200 + i, (400ULL + i) << 32 | (300 + i) };
	for (size_t count = 0; count <= COUNT_MAX; count++) {
		u32 columns[4][COUNT_MAX + 1] = { { UNTOUCHED } };

		split_records((struct record_columns){ columns[0], columns[1], columns[2],
						       columns[3] },
			      records, count);
		for (size_t field = 0; field < ARRAY_SIZE(columns); field++) {
			for (size_t i = 0; i <= COUNT_MAX; i++)
				EXPECT_EQ(i < count ? 100 * (field + 1) + i : UNTOUCHED,
					  columns[field][i]);
		}
	}
}

TEST_HARNESS_MAIN
