// SPDX-License-Identifier: GPL-2.0
/* Each line makes 2,000 jobs at one site. `recent` keeps the last 300, `history` every eighth. */
#include <memory>
#include <vector>

#include "subject.h"

struct Job {
	virtual ~Job() = default;
	char notes[500];
};

std::shared_ptr<Job> recent[300];
std::vector<std::shared_ptr<Job>> history;

SITE void submit(int number)
{
	std::shared_ptr<Job> job(new Job());

	recent[number % 300] = job;
	if (number % 8 == 0)
		history.push_back(job);
}

int main()
{
	while (say_and_wait(0)) {
		for (int i = 0; i < 2000; i++)
			submit(i);
	}
}
