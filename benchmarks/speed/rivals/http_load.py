"""Requests to a worker on loopback: flat out over 16 connections, or at a fixed rate, timed from the schedule."""

import asyncio
import itertools
import json
import random
import sys
import time

import numpy as np
import uvloop


async def main(port, route, users, rate, seconds):
    numbers, latencies, start = itertools.count(), [], time.perf_counter() + 0.2

    async def client():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while (due := start + next(numbers) / rate if rate else max(time.perf_counter(), start)) < start + seconds:
            if due > time.perf_counter():
                await asyncio.sleep(due - time.perf_counter())
            path = "healthz" if route == "healthz" else f"v1/users/user-{random.randrange(users)}/recommendations"
            writer.write(f"GET /{path} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\n\r\n".encode())
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(head.partition(b"Content-Length: ")[2].partition(b"\r")[0]))
            assert head.startswith(b"HTTP/1.1 200") and (route == "healthz" or b'"score"' in body)
            latencies.append(time.perf_counter() - due)

    await asyncio.gather(*(client() for _ in range(16)))
    print(json.dumps({"rate": len(latencies) / seconds, "p99_ms": np.percentile(latencies, 99) * 1000}))


uvloop.run(main(int(sys.argv[1]), sys.argv[2], *map(int, sys.argv[3:])))
