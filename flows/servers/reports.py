"""A workspace's report over HTTP, since a browser follows no link from a web page to a file."""

from pathlib import Path

from starlette.responses import HTMLResponse, PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

HEADERS = {
    # The page holds users' text, so it gets an origin of its own and can reach nothing.
    "Content-Security-Policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'; "
    "img-src data:; frame-ancestors 'none'",
    "Cache-Control": "no-store",
}


def with_reports(app: ASGIApp, workspace: Path) -> ASGIApp:
    """Answer two fixed paths, and leave all others to `app`."""
    folders = {"/report": workspace, "/demo/report": workspace / "demo"}

    async def routed(scope: Scope, receive: Receive, send: Send) -> None:
        answer = app
        if scope["type"] == "http" and (folder := folders.get(scope["path"])):
            page = folder / "reports" / "latest" / "report.html"
            answer = (
                HTMLResponse(page.read_bytes(), headers=HEADERS)
                if page.exists()
                else PlainTextResponse("No flow has written a report yet.", 404)
            )
        await answer(scope, receive, send)

    return routed
