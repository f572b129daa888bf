"""What stands in front of both servers."""

import base64
import hmac
from collections.abc import Collection

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Over plain HTTP beyond loopback, a browser does not say who asks, so it is told to check.
OWN_PAGES = {"X-Frame-Options": "SAMEORIGIN", "Cross-Origin-Resource-Policy": "same-origin"}


def own_pages_only(app: ASGIApp, names: Collection[str]) -> ASGIApp:
    """Refuse pages of other origins, and host names other than `names` if there are any.

    MLflow's own guard trusts every port of localhost.
    """
    refusal = PlainTextResponse("Only this server's own pages may use it.", 403)

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            headers = Headers(scope=scope)
            host = headers.get("host", "")
            # Images, scripts and frames name no origin. A link that the user follows is welcome.
            is_embedded = (
                headers.get("sec-fetch-site") in ("same-site", "cross-site")
                and headers.get("sec-fetch-dest") != "document"
            )
            is_own = headers.get("origin") in (None, f"http://{host}", f"https://{host}")
            is_known = not names or host in names or host.rpartition(":")[0] in names
            if is_embedded or not is_own or not is_known:
                return await refusal(scope, receive, send)

        async def unembeddable(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(OWN_PAGES)
            await send(message)

        return await app(scope, receive, unembeddable)

    return guarded


def behind_password(app: ASGIApp, password: str) -> ASGIApp:
    """HTTP basic authentication with `user:password`, on all but the health check."""
    expected = b"Basic " + base64.b64encode(password.encode())
    challenge = {"WWW-Authenticate": 'Basic realm="bearing-pdm", charset="UTF-8"'}
    refusal = PlainTextResponse("This server needs its user name and password.", 401, challenge)

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan" and scope["path"] != "/health":
            given = dict(scope["headers"]).get(b"authorization", b"")
            if not hmac.compare_digest(given, expected):
                return await refusal(scope, receive, send)
        return await app(scope, receive, send)

    return guarded
