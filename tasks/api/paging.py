"""Pagination by id: every page costs the same, and new rows do not shift the pages."""

from typing import Annotated, Any, Generic

from django.db.models import QuerySet
from django.http import HttpRequest
from pydantic import BaseModel, Field

from tasks.api.schema import Answer, Kind, Number, ResponseModel

Limit = Annotated[int, Field(ge=1, le=1000)]
Next = Annotated[str | None, Field(description="The path and query of the next page. Null on the last one.")]


class Window(BaseModel):
    limit: Limit = 100
    after: Number | None = Field(default=None, description="The id of the last item that you have.")


class Page(ResponseModel, Generic[Kind]):
    items: list[Kind]
    next: Next


def link(request: HttpRequest, name: str, value: int) -> str:
    query = request.GET.copy()
    query[name] = str(value)
    return f"{request.path}?{query.urlencode()}"


def page_of(request: HttpRequest, rows: QuerySet[Any], window: Window, newest_first: bool = False) -> Answer:
    if window.after is not None:
        rows = rows.filter(pk__lt=window.after) if newest_first else rows.filter(pk__gt=window.after)
    found = list(rows.order_by("-pk" if newest_first else "pk")[: window.limit + 1])
    items = found[: window.limit]
    return {"items": items, "next": link(request, "after", items[-1].pk) if len(found) > len(items) else None}


def given(**filters: object) -> dict[str, object]:
    return {name: value for name, value in filters.items() if value is not None}
