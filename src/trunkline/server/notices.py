"""The page that a person lands on when a provider sends them back."""

from html import escape

from fastapi.responses import HTMLResponse

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>{title} · Trunkline</title>
<main><h1>{title}</h1><p>{text}</p><p><a href="/">Go to Trunkline</a></p></main>
</html>"""


def notice(title: str, text: str, status: int = 200) -> HTMLResponse:
    headers = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer"}  # the URL holds a code
    return HTMLResponse(_PAGE.format(title=escape(title), text=escape(text)), status, headers)


def refusal(error: str) -> str:
    """What a provider's `?error=` means. Anyone can write that parameter, so none of it is shown."""
    if error == "access_denied":
        return "The sign-in was declined."
    return "The provider could not finish the sign-in. If that goes on, tell an admin."
