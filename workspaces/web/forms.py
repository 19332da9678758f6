"""How forms look, and the widgets that pages share."""

from collections.abc import Callable, Iterable
from typing import Any

from django import forms
from django.forms.renderers import TemplatesSetting


class Renderer(TemplatesSetting):
    form_template_name = "forms/form.html"
    field_template_name = "forms/field.html"


class Suggestions(forms.TextInput):
    """A text input with suggestions, for a list that is too long for a select."""

    template_name = "forms/suggestions.html"

    def __init__(self, options: Callable[[], Iterable[str]]) -> None:
        super().__init__({"autocomplete": "off"})
        self.options = options

    def get_context(self, name: str, value: Any, attrs: dict[str, Any] | None) -> dict[str, Any]:
        context = super().get_context(name, value, {**(attrs or {}), "list": f"{name}-options"})
        return context | {"options": self.options()}


class CodeEditor(forms.Textarea):
    """A text area that static/js/editor.js turns into django-ace's editor. Modes: pgsql, python, sh, yaml, text."""

    def __init__(self, mode: str = "pgsql", rows: int = 8, attrs: dict[str, Any] | None = None) -> None:
        super().__init__({"data-editor": mode, "rows": rows, "spellcheck": "false", **(attrs or {})})

    def use_required_attribute(self, initial: Any) -> bool:
        # The text area is hidden, so the browser could not show its validation message.
        return False


class CodeField(forms.CharField):
    """A field for source code. It keeps the text as typed, but converts the browser's CRLF to LF."""

    def __init__(self, mode: str = "pgsql", rows: int = 8, **options: Any) -> None:
        super().__init__(**{"strip": False, "widget": CodeEditor(mode, rows), **options})

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")
