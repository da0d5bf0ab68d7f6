"""The page's addresses, and the guards in front of them. All work is handed to the workers."""

from __future__ import annotations

from select import select
from socket import MSG_PEEK
from typing import Any, get_args

from flask import Flask, Response, abort, render_template, request, send_file
from werkzeug.exceptions import HTTPException

from derive import catalog
from derive.calculus.derivation import Layout
from derive.render.document.contents import OPTIONAL_SECTIONS, WAYS
from derive.render.phrases import languages
from derive.serve.jobs import DOCUMENTS, EXPORTS, Job, failure
from derive.serve.wording import PAGE, Wording
from derive.serve.workers import Workers

REQUEST_BYTES = 500_000

_CHOICES = {
    "kind": ("problem", "notes"),
    "format": ("html", *EXPORTS),
    "layout": get_args(Layout),
    "steps": WAYS,
    "markup": ("", *DOCUMENTS),
}
_LANGUAGES = {"en": "English", "ko": "한국어"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


def create_app(workers: Workers, port: int) -> Flask:
    app = Flask(__name__, template_folder=PAGE, static_folder=PAGE / "static")
    app.config["MAX_CONTENT_LENGTH"] = REQUEST_BYTES
    app.jinja_options = {"autoescape": True, "trim_blocks": True, "lstrip_blocks": True}
    hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}

    @app.before_request
    def refuse_strangers() -> None:
        """Any site that the user visits can send requests here, or point its own name at this address."""
        host = request.headers.get("Host", "").lower()
        if host not in hosts or request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            abort(403, f"derive answers only its own page, at http://127.0.0.1:{port}/")

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(HTTPException)
    def explain(error: HTTPException) -> tuple[dict[str, Any], int]:
        too_long = f"the text is too long for the page, whose limit is {REQUEST_BYTES:,} bytes; use the command line"
        return failure(too_long if error.code == 413 else str(error.description)), error.code or 500

    @app.get("/")
    def page() -> str:
        return render_template(
            "index.html.j2",
            examples=catalog.names(),
            exports=EXPORTS,
            markups=DOCUMENTS,
            words={lang: _words(lang) for lang in languages()},
            languages={lang: _LANGUAGES.get(lang, lang) for lang in languages()},
            layouts=_CHOICES["layout"],
            ways=WAYS,
            sections=OPTIONAL_SECTIONS,
        )

    @app.get("/document.css")
    def document_style() -> Response:
        return send_file(PAGE.parent / "html" / "style.css")

    @app.get("/catalog/<lang>/<name>")
    def example(lang: str, name: str) -> dict[str, str]:
        if name not in catalog.names():
            abort(404, "there is no such bundled problem")
        return {"text": _example(name, lang)}

    @app.post("/answer")
    def answer() -> dict[str, Any]:
        return workers.run(_job(), _client_has_left)

    return app


def _client_has_left() -> bool:
    """A browser closes the connection when the page aborts a request, or is reloaded or closed."""
    connection = request.environ["werkzeug.socket"]
    try:
        return bool(select([connection], [], [], 0)[0]) and not connection.recv(1, MSG_PEEK)
    except ConnectionError:
        return True


def _words(lang: str) -> dict[str, str]:
    """All that the page itself says in this language, with the title of each example."""
    titles = {f"example.{name}": _example(name, lang).partition("\n")[0].strip('" ') for name in catalog.names()}
    return Wording(lang).controls | titles


def _example(name: str, lang: str) -> str:
    path = catalog.find(name)
    return catalog.translations(path).get(lang, path).read_text("utf-8")


def _job() -> Job:
    try:
        job = Job(**request.get_json())
    except (TypeError, RecursionError):
        abort(400, f"a request is an object with the fields {', '.join(Job._fields)}")
    choices = _CHOICES | {"lang": tuple(languages())}
    for field, value in job._asdict().items():
        if not isinstance(value, str) or value not in choices.get(field, [value]):
            abort(400, f"{field} has to be {' or '.join(choices.get(field, ['text']))}")
    return job
