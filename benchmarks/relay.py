"""A TCP relay on loopback that holds everything for half the round trip: `python -m benchmarks.relay PORT SECONDS`."""

import asyncio
import contextlib
import sys
import time


async def carry(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, delay: float) -> None:
    held: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

    async def take() -> None:
        with contextlib.suppress(OSError):
            while data := await reader.read(1 << 16):
                held.put_nowait((time.monotonic() + delay, data))
        held.put_nowait((time.monotonic() + delay, b""))

    taking = asyncio.create_task(take())
    while True:
        due, data = await held.get()
        await asyncio.sleep(due - time.monotonic())
        if not data:
            break
        writer.write(data)
    writer.close()
    await taking


async def serve(port: int, round_trip: float) -> None:
    async def connected(near_reader: asyncio.StreamReader, near_writer: asyncio.StreamWriter) -> None:
        await asyncio.sleep(round_trip)  # TCP's own handshake
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(
            carry(near_reader, far_writer, round_trip / 2), carry(far_reader, near_writer, round_trip / 2)
        )

    server = await asyncio.start_server(connected, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)
    if unfinished := asyncio.all_tasks() - {asyncio.current_task()}:
        await asyncio.wait(unfinished, timeout=5)


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1]), float(sys.argv[2])))
