"""A form as a browser would send it, for tests through HTTP."""

import html
import json
import re
from html.parser import HTMLParser

from django.urls import reverse

from tests.cast import HTMX, Cast

DATASETS = [
    {"code": "orders", "columns": {"id": "integer", "region": "text", "amount": "numeric"}, "key": ["id"]},
    {"code": "totals", "columns": {"region": "text", "amount": "numeric", "order": "text"}, "typologies": ["actual"]},
]


class Fields(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.values, self.invalid, self.open = {}, [], None
        self.feed(markup[max(markup.find('id="definition-form"') - 6, 0) :])

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        name = given.get("name")
        if "aria-invalid" in given:
            self.invalid.append(name)
        if tag == "option" and self.open and (self.values[self.open] is None or "selected" in given):
            self.values[self.open] = given["value"]
        elif tag in ("select", "textarea") and name:
            self.open, self.values[name] = name, None
        elif tag == "input" and name and (given.get("type") != "checkbox" or "checked" in given):
            self.values[name] = given.get("value", "on" if "checked" in given else "")

    def handle_data(self, text):
        if self.open and self.lasttag == "textarea":
            self.values[self.open] = text.removeprefix("\n").replace("\n", "\r\n")

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self.open = None


class Form:
    """A form in a test. Each method sends the fields with changes (None unticks a box) and parses the response."""

    def __init__(self, client, url):
        self.client, self.url = client, url
        self.take(client.get(url, headers=HTMX))

    def take(self, answer):
        fields = Fields(answer.text)
        self.answer, self.status, self.values, self.invalid = answer, answer.status_code, fields.values, fields.invalid
        self.text = html.unescape(answer.text)
        return self

    def send(self, url, changes):
        data = {name: value for name, value in (self.values | (changes or {})).items() if value is not None}
        return self.client.post(url, data, headers=HTMX)

    def submit(self, changes=None):
        return self.take(self.send(self.url, changes))

    def save(self, changes=None):
        assert self.submit(changes).status == 200, re.findall("Not saved.*", self.text)
        return self

    def press(self, button, changes=None):
        return self.submit({"do": button} | (changes or {}))

    def check(self, changes=None):
        return html.unescape(self.send(f"{self.url}check/", changes).text)

    def preview(self, place, changes=None):
        return html.unescape(self.send(f"{self.url}preview/", {"place": place} | (changes or {})).text)

    @property
    def toast(self):
        return json.loads(self.answer["HX-Trigger"])["toast"]


class Bench(Cast):
    """A workspace whose DTP `main` contains the given activities."""

    def __init__(self, space, *activities, **properties):
        super().__init__(space.workspace)
        self.space = space.define(*activities, **properties)
        self.dtp = space.dtp()

    def activity(self, code="A"):
        return self.dtp.activities.get(code=code)

    def url(self, code="A", name="activity_detail"):
        return reverse(name, args=[self.activity(code).pk])

    def dtp_url(self, name="dtp_detail"):
        return reverse(name, args=[self.dtp.pk])

    def open(self, code="A", role="editor"):
        return Form(self.client(role), self.url(code))

    def dialog(self, url):
        return Form(self.client("editor"), url)

    def stored(self, code="A"):
        return self.activity(code).document


def cells(markup):
    rows = re.findall(r"<tr>(<td.*?)</tr>", markup)
    return [[re.sub("<.*?>", "", cell) for cell in re.findall(r"<td.*?>(.*?)</td>", row)] for row in rows]
