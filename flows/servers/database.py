"""Keeps a workspace's Prefect database whole, however the server before this one ended."""

from pathlib import Path

from filelock import FileLock
from starlette.types import ASGIApp, Message, Receive, Scope, Send


def with_database(app: ASGIApp, home: Path) -> ASGIApp:
    """Prefect creates and opens the database when `app` starts."""
    half_made = home / "prefect.db.unfinished"

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            await app(scope, receive, send)
            return

        async def noting_the_start(message: Message) -> None:
            if message["type"] == "lifespan.startup.complete":
                half_made.unlink(missing_ok=True)
            await send(message)

        # The server of a flow that was just killed takes a moment to end.
        with FileLock(home / "server.lock"):
            # Not every migration can be taken up again, and a new database has nothing to lose.
            if half_made.exists() or not (home / "prefect.db").exists():
                half_made.touch()
                for name in ("prefect.db", "prefect.db-wal", "prefect.db-shm", "memo_store.toml"):
                    (home / name).unlink(missing_ok=True)
            await app(scope, receive, noting_the_start)

    return guarded
