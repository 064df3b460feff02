"""Reading the body of a request that we serve."""

from starlette.requests import ClientDisconnect, Request

from trunkline.core.errors import BadInput, TooLarge


async def read_within(request: Request, limit: int) -> bytes:
    too_large = TooLarge(f"The request is over the limit of {limit // 2**20} MB.")
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > limit:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                raise too_large
    except ClientDisconnect:
        raise BadInput("The request was cut short.") from None
    return bytes(body)
