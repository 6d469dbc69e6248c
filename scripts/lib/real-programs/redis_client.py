#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Usage: redis_client.py SOCKET

Fills a Redis server with 1002 keys, has it save them in the background, and shuts it down.
"""
import socket
import sys
import time

START_SECONDS = 120


class Client:
    def __init__(self, path: str) -> None:
        connection = socket.socket(socket.AF_UNIX)
        deadline = time.monotonic() + START_SECONDS
        while connection.connect_ex(path):
            if time.monotonic() > deadline:
                sys.exit(f"no server at {path}")
            time.sleep(0.05)
        self.stream = connection.makefile("rwb")

    def ask(self, command: str) -> str:
        self.stream.write(command.encode() + b"\r\n")
        self.stream.flush()
        reply = self.stream.readline().decode().rstrip()
        if reply.startswith("$"):
            return self.stream.read(int(reply[1:]) + 2).decode().rstrip()
        return reply

    def expect(self, command: str, wanted: str) -> None:
        reply = self.ask(command)
        if wanted not in reply:
            sys.exit(f"{command}: got {reply!r}, not {wanted!r}")


def main(path: str) -> None:
    client = Client(path)
    for i in range(1000):
        client.expect(f"SET key{i} value{i}", "+OK")
        client.expect(f"ZADD scores {i} member{i}", ":1")
        client.expect(f"RPUSH queue {i}", f":{i + 1}")
    client.expect("""EVAL "return select(2, pcall(error, 'caught'))" 0""", "caught")
    client.expect("BGSAVE", "+Background saving started")
    while "rdb_bgsave_in_progress:1" in client.ask("INFO persistence"):
        client.expect("GET key7", "value7")
        time.sleep(0.05)
    client.expect("INFO persistence", "rdb_last_bgsave_status:ok")
    client.ask("SHUTDOWN NOSAVE")


if __name__ == "__main__":
    main(sys.argv[1])
