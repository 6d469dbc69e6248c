// SPDX-License-Identifier: MIT
/*
 * A chat server that grows. Each line on standard input lets 1,000 users come and go, and prints
 * "done". It frees everything at exit, so a leak checker finds nothing.
 */
#include <cstdio>
#include <list>
#include <memory>

struct Session {
	virtual ~Session() = default;
	char history[4096];
};

std::shared_ptr<Session> online[200];
std::list<std::shared_ptr<Session>> listeners;

__attribute__((noinline)) static void join(int user)
{
	std::shared_ptr<Session> session(new Session());

	online[user % 200] = session;
	/* The bug: nothing takes it out again when the user leaves. */
	if (user % 10 == 0)
		listeners.push_back(session);
}

int main()
{
	char line[64];

	while (fgets(line, sizeof(line), stdin)) {
		for (int user = 0; user < 1000; user++)
			join(user);
		puts("done");
		fflush(stdout);
	}
}
