# SPDX-License-Identifier: GPL-2.0
"""Writes traces by Documentation/trace-format.md, also ones that xcap itself never would."""
import ctypes
import struct
import zlib
from collections import Counter

from format import page
from format.page import ENTRY, EXIT

TOP = 0x7f00_0000_0000
LATER = 99  # a kind, type or table that this version does not have


def fields(*values):
    """Integers become numbers, and bytes blobs."""
    out = bytearray()
    for value in values:
        number = len(value) if isinstance(value, bytes) else value
        while number > 0x7f:
            out.append(number & 0x7f | 0x80)
            number >>= 7
        out.append(number)
        out += value if isinstance(value, bytes) else b""
    return bytes(out)


def signed(value):
    return value * 2 if value >= 0 else -value * 2 - 1


def listed(items):
    return fields(len(items)) + b"".join(items)


def packed(content):
    room = ctypes.create_string_buffer(len(content) + 1024)
    size = page.ZSTD.ZSTD_compress(room, len(room), content, len(content), 1)
    return room[:size]


def block(kind, stored, size=None, flags=0):
    head = struct.pack("<4sHHII", page.BLOCK_MAGIC, kind, flags, len(stored), size or len(stored))
    return head + struct.pack("<I", zlib.crc32(head + stored)) + stored


def file(*blocks):
    """Each is a type and the arguments of block(). Adds the index and the end."""
    out, index = bytearray(page.HEADER), b""
    for kind, *rest in blocks:
        index += b"" if kind == page.SLICE else fields(kind, len(out), 0)
        out += block(kind, *rest)
    return bytes(out) + block(page.INDEX, index) + block(page.END, struct.pack("<Q", len(out)))


def setup(needs=0, more=b""):
    return page.SETUP, fields(b"none", b"forged", 2, 0, 0, 1, 0, 0, 30, needs) + more


def names(*functions, probe=0, more=b""):
    """Function and site n are the nth, from 1."""
    out = fields(page.MODULES, 1, fields(b"/forged", b"") + more)
    for number, name in enumerate(functions, 1):
        out += fields(page.FUNCTIONS, number, fields(1, number * 64, name, b"") + more)
        out += fields(page.SITES, number, fields(number, number * 64, 0, probe, 0, 0) + more)
    return page.NAMES, out


def step(kind, change, value, size=0):
    return fields(kind, signed(change), value) + (fields(size) if kind > EXIT else b"")


def identity(thread):
    return fields(thread, 1, 100, 100 + thread, 0, b"forged")


def run(thread, count, time=0):
    return identity(thread) + fields(signed(time), count)


def system(delay, kind, tid=101, other=0, value=0, data=b"", cpu=0):
    return fields(signed(delay), kind, cpu, tid, other, value, data)


def raw_slice(steps, runs, codes, events=(), begin=0, length=1000, delay=10, more=b""):
    """Every event comes `delay` after the one before."""
    kinds = Counter(steps[code][0] for code in codes)
    return page.SLICE, b"".join((
        fields(begin, length, 0, 0, kinds[ENTRY], kinds[EXIT]),
        listed(steps), listed(runs), listed(events),
        struct.pack(f"<{len(codes)}H", *codes), bytes([delay]) * len(codes), more))


def one_run(*steps, **options):
    return raw_slice(steps, [run(1, len(steps))], list(range(len(steps))), **options)


def outer_calls_inner(*between, **options):
    """With nothing between, site 1 takes 30 ns and site 2 takes 10."""
    return one_run(step(ENTRY, TOP, 1), step(ENTRY, -64, 2), *between, step(EXIT, 0, 2),
                   step(EXIT, 64, 1), **options)


def summary(reason=1, tallies=(2, 2), comments=(), more=b""):
    return page.SUMMARY, (fields(0, 1000, reason, 0, 0, 0, 0, 1, len(tallies), *tallies) +
                          listed(comments) + fields(0, 0, 0) + more)
