"""The common requests that change something, in the DTP of 1,000 activities. Each round makes a real change."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from django.core.files.uploadedfile import SimpleUploadedFile
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart
from django.urls import reverse

from benchmarks.bench import expect
from tasks.models import Activity, Dtp
from tasks.runs.waiting import wait_for
from tests.tasks.web.workbench.browsing import Fields
from variables.models import GlobalVariable

API = "/api/v1"
FILLED_IN = ", filled in"
"""Ends the name of a request that a page sends by itself, once it is shown."""


@dataclass(frozen=True)
class Call:
    """An HTTP request. A request without a name is not timed."""

    name: str
    method: str
    url: str
    headers: dict[str, str]
    body: str | None = None


@dataclass(frozen=True)
class Reply:
    text: str
    redirect: str


@dataclass
class Sender:
    send: Callable[[Call], Reply]

    def view(self, name: str, url: str) -> dict[str, Any]:
        """Request a page and return the fields of its forms, as a browser would send them."""
        text = self.send(Call(name, "GET", url, {})).text
        if f'hx-get="{url}" hx-target="#results" hx-trigger="load"' in text:
            text = self.send(Call(name and name + FILLED_IN, "GET", url, {"HX-Request": "true"})).text
        return {key: value or "" for key, value in Fields(text).values.items()}

    def post(self, name: str, url: str, fields: dict[str, Any]) -> Reply:
        headers = {"HX-Request": "true", "Content-Type": "application/x-www-form-urlencoded"}
        reply = self.send(Call(name, "POST", url, headers, urlencode(fields)))
        if "is_shown" in reply.text:
            return self.send(Call(name + FILLED_IN, "POST", url, headers, urlencode(fields | {"is_shown": 1})))
        return reply

    def call(self, name: str, method: str, path: str, body: object = None) -> Any:
        content = None if body is None else json.dumps(body)
        reply = self.send(Call(name, method, f"{API}/{path}", {"Content-Type": "application/json"}, content))
        return json.loads(reply.text or "null")


@dataclass
class Editor(Sender):
    dtp: Dtp
    variable: GlobalVariable
    edits: int = 0

    @property
    def activity(self) -> Activity:
        return self.dtp.activities.filter(code__startswith="step_").latest("pk")

    def new_query(self) -> str:
        """Return a query that is not in any cache."""
        self.edits += 1
        query: str = self.activity.document["operations"][0]["insert"]
        return f"{query.partition(' limit ')[0].rstrip()} limit {1000 + self.edits}"

    def in_pages(self) -> None:
        url, query = reverse("activity_detail", args=[self.activity.pk]), self.new_query()
        fields = self.view("", url) | {"operations.0.insert": query}
        self.post("Checking an activity while typing", f"{url}check/", fields)
        shown = self.post("Previewing its query", f"{url}preview/", fields | {"place": "operations.0"}).text
        expect("the preview has rows", "NORTH" in shown, True)
        self.post("Saving an activity", url, fields)
        self.expect_saved(query)

        url = self.post("Adding an activity", reverse("activity_create", args=[self.dtp.pk]), {"code": "new"}).redirect
        revision = self.view("The page after adding it", url)["revision"]
        url = self.post("Deleting an activity", f"{url}delete/", {"revision": revision}).redirect
        self.view("The page after deleting it", url)
        expect("the activity still exists", self.dtp.activities.filter(code="new").exists(), False)

        url = reverse("version_create", args=[self.dtp.pk])
        fields = self.view("The first view of Publish after a change", url)
        self.view("The page after publishing", self.post("Publishing", url, fields).redirect)
        self.expect_published()

        url = reverse("run_launch", args=[self.dtp.pk])
        fields = {name: value for name, value in self.view("", url).items() if name != "only"}
        self.post("Launching", url, fields)
        self.expect_run()

        url = reverse("global_edit", args=[self.variable.pk])
        self.post("Saving a global", url, self.view("", url) | {"value": self.edits})
        self.expect_global()
        self.review_import()

    def review_import(self) -> None:
        code = self.dtp.workspace.code
        exported = self.send(Call("", "GET", reverse("workspacefile_download", args=[code]), {})).text
        self.edits += 1
        file = SimpleUploadedFile("changed.yaml", exported.replace("* 0.81,", f"* 0.{self.edits},", 1).encode())
        url, body = reverse("workspacefile_page", args=[code]), encode_multipart(BOUNDARY, {"file": file}).decode()
        headers = {"HX-Request": "true", "Content-Type": MULTIPART_CONTENT}
        shown = self.send(Call("Reviewing an import that changes one query", "POST", url, headers, body)).text
        expect("the review names the activity", "step_0" in shown, True)

    def in_the_api(self) -> None:
        activity, query, dtp = self.activity, self.new_query(), f"dtps/{self.dtp.pk}"
        edit = {"revision": activity.revision, "definition": activity.document | {"operations": [{"insert": query}]}}
        self.call("Saving an activity", "PUT", f"activities/{activity.pk}", edit)
        self.expect_saved(query)
        added = self.call("Adding an activity", "POST", f"{dtp}/activities", {"definition": {"code": "new"}})
        self.call("Deleting an activity", "DELETE", f"activities/{added['id']}")
        self.call("The first review of a release after a change", "GET", f"{dtp}/release")
        self.call("Publishing", "POST", f"{dtp}/publish", {})
        self.expect_published()
        self.call("Launching", "POST", f"{dtp}/runs", {})
        self.expect_run()
        path = f"globals/{self.variable.pk}"
        definition = {"name": self.variable.name, "value": str(self.edits)}
        edit = {"revision": self.call("", "GET", path)["revision"], "definition": definition}
        self.call("Saving a global", "PUT", path, edit)
        self.expect_global()

    def expect_saved(self, query: str) -> None:
        expect("the saved query", self.activity.document["operations"][0]["insert"], query)

    def expect_published(self) -> None:
        live, saved = Dtp.objects.values_list("live_version__snapshots", "snapshot").get(pk=self.dtp.pk)
        expect("the live version", live, {self.dtp.code: saved})

    def expect_run(self) -> None:
        """Wait for the latest run and check its result. Waiting keeps the run from slowing the next timed request."""
        run = self.dtp.runs.latest("pk")
        wait_for(run.pk)
        run.refresh_from_db()
        saved = Dtp.objects.get(pk=self.dtp.pk).snapshot_id
        expect("the run", (run.state, run.snapshots), ("succeeded", {self.dtp.code: saved}))

    def expect_global(self) -> None:
        stored = self.call("", "GET", f"globals/{self.variable.pk}")
        expect("the global's value", stored["definition"]["value"], str(self.edits))
