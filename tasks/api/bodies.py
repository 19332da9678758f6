"""Reading a request's body, as JSON or as a file."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from django.http import HttpRequest
from pydantic import ValidationError

from tasks.api.errors import Rejection
from tasks.documents.errors import Place
from tasks.schema.validation import definition_error_from
from workspaces.errors import Refusal
from workspaces.files.options import MEGABYTE
from workspaces.spec import Spec

BINARY = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
TAKES_FILE = {"requestBody": {"required": True, "content": BINARY}}


def returns_file(media_type: str) -> dict[str, Any]:
    return {"responses": {200: {"content": {media_type: {}}}}}


def check_framing(request: HttpRequest) -> None:
    # Django would take a chunked body for an empty one, and a launch would lose its parameters.
    if "Transfer-Encoding" in request.headers:
        raise Rejection(411, "Send the body with a Content-Length, not in chunks.")
    if request.content_type == "multipart/form-data":
        raise Rejection(415, "Send the content itself as the body, not a form. With curl, use --data-binary @FILE.")


def too_large(limit: int) -> Rejection:
    return Rejection(413, f"The body is too large. The limit here is {limit // MEGABYTE:,} MiB.")


@contextmanager
def received_file(request: HttpRequest, limit: int) -> Iterator[Path]:
    if (length := int(request.headers.get("Content-Length") or 0)) > limit:
        raise too_large(limit)
    with NamedTemporaryFile(prefix="tierflow-") as file:
        shutil.copyfileobj(request, file, MEGABYTE)
        if file.tell() < length:
            raise Refusal(f"The body ended after {file.tell():,} of {length:,} bytes. Send it again.")
        file.flush()
        yield Path(file.name)


def read_json(kind: type[Spec], body: bytes) -> Spec:
    """Parse JSON strictly: true is not a number, and 1 is not text. The parser limits nesting and number length."""
    try:
        return kind.model_validate_json(body, strict=True, by_name=False)
    except ValidationError as error:
        if (first := error.errors()[0])["type"] == "json_invalid":
            cause = first["ctx"]["error"].replace("recursion limit exceeded", "it is nested too deeply")
            raise Refusal(f"The body cannot be read as JSON: {cause}.") from None
        raise definition_error_from(kind, error, Place()) from None
