"""REST APIs on loopback: a real FastAPI app with sample data, and a server for any document."""

import json
from contextlib import asynccontextmanager
from types import SimpleNamespace
from typing import Annotated, Literal

from aiohttp import web
from fastapi import Cookie, FastAPI, Form, Header, HTTPException, Query, Response, UploadFile
from pydantic import BaseModel, SecretStr

from tests.connectors.bots import say
from tests.support.servers import serve_asgi, serve_routes
from trunkline.models.scripted import call


class Note(BaseModel):
    text: str
    id: int | None = None
    replies: list["Note"] = []


class Login(BaseModel):
    user: str
    password: SecretStr


def crm_app(seen, **options):
    app = FastAPI(title="CRM", description="Sample customers and their notes.", **options)

    @app.get("/customers/export", operation_id="exportCustomers")
    def export():
        seen.append("export")
        return Response(b"%PDF-1.7 sample", media_type="application/pdf")

    @app.get("/customers/{id}", operation_id="getCustomer", summary="Look up a customer")
    def customer(id: str):
        seen.append(id)
        if id == "0":
            raise HTTPException(404, "No such customer")
        return {"id": id, "name": "Ada Sample"}

    @app.get("/customers/{id}/salary", operation_id="getSalary")
    def salary(id: str):
        seen.append("salary")
        return {"salary": 4321}

    @app.get("/customers/{id}/debug", include_in_schema=False)
    def debug(id: str):
        seen.append("debug")

    @app.get("/files/{file_path:path}", operation_id="readFile")
    def read_file(file_path: str):
        seen.append(file_path)

    @app.get("/search", operation_id="search")
    def search(
        q: str,
        tag: Annotated[list[str] | None, Query()] = None,
        active: bool | None = None,
        order: Literal["name", "age"] = "name",
        x_region: Annotated[str | None, Header()] = None,
        view: Annotated[str | None, Cookie()] = None,
    ):
        seen.append({"q": q, "tag": tag, "active": active, "x-region": x_region, "view": view})
        return []

    @app.post("/customers/{id}/notes", operation_id="addNote", status_code=201)
    def add_note(id: int, note: Note):
        seen.append((id, note.model_dump(exclude_unset=True)))
        return {"saved": True}

    @app.delete("/customers/{id}", operation_id="deleteCustomer", status_code=204)
    def delete(id: int):
        seen.append(("deleted", id))

    @app.put("/tags", operation_id="setTags")
    def set_tags(tags: list[str]):
        seen.append(tags)

    @app.post("/login", operation_id="logIn")
    def log_in(login: Login):
        seen.append(login.password.get_secret_value())

    @app.post("/form", operation_id="sendForm")
    def form(subject: Annotated[str, Form()], to: Annotated[list[str], Form()]):
        seen.append((subject, to))

    @app.post("/mail", operation_id="sendMail")
    def mail(
        subject: Annotated[str, Form()], to: Annotated[list[str], Form()], file: UploadFile | None = None
    ):
        seen.append((subject, to))

    @app.post("/upload", operation_id="upload")
    def upload(file: UploadFile):
        seen.append(file.filename)

    return app


@asynccontextmanager
async def crm(**options):
    seen = []
    async with serve_asgi(crm_app(seen, **options)) as url:
        yield SimpleNamespace(url=url, seen=seen)


def operation(name, *parameters, **fields):
    return {"operationId": name, "parameters": list(parameters), **fields}


def document(paths=None, **fields):
    paths = paths or {"/things": {"get": operation("look"), "put": operation("change")}}
    return {"openapi": "3.0.3", "info": {"title": "Things", "version": "1"}, "paths": paths, **fields}


@asynccontextmanager
async def described(written=None, **files):
    """Serve a document at /openapi.json. Requests for no file go into `calls`, and `reply` answers them."""

    async def fine(_):
        return web.json_response({"fine": True})

    async def handle(request):
        content = api.files.get(request.path[1:])
        if content is not None:
            api.fetches.append(request)
            return web.Response(text=content if isinstance(content, str) else json.dumps(content))
        await request.read()
        api.calls.append(request)
        return await api.reply(request)

    api = SimpleNamespace(
        files={"openapi.json": written or document()} | files, calls=[], fetches=[], reply=fine
    )
    async with serve_routes(web.route("*", "/{path:.*}", handle)) as api.origin:
        api.url = f"{api.origin}/openapi.json"
        yield api


def obey(request):
    """Play a model that is told `TOOL {arguments}`, and then repeats the result."""
    last = request.messages[-1]
    if last.role == "tool":
        return last.text
    name, _, arguments = last.text.partition(" ")
    return call(name, **json.loads(arguments or "{}"))


async def use(client, agent, tool, /, **arguments):
    return await say(client, f"@{agent} {tool} {json.dumps(arguments)}")


async def approve(client, held):
    return await say(client, f"approve {held['pending'][0]['code']}", held)
