"""The controls of a sheet, each with its label and its errors. They are built here, as a large form has thousands."""

from collections.abc import Iterable, Mapping
from typing import Any

from django import template
from django.forms.utils import flatatt
from django.utils.html import format_html, format_html_join

from tasks.documents.nested_form import EMPTY, NestedForm
from workspaces.web.tags import icon

register = template.Library()
register.filter("rows", NestedForm.rows)
register.filter("part", lambda sheet, key: sheet.part(key))
register.filter("text", NestedForm.text)
register.filter("texts", NestedForm.texts)
register.filter("flag", NestedForm.flag)

Options = Mapping[str, str] | Iterable[str]


@register.simple_tag
def text(sheet: NestedForm, key: str, label: str = "", help: str = "", **extra: Any) -> str:
    """Without a label, pass `aria_label`."""
    return framed(sheet, key, label, help, text_control(sheet, key, extra))


@register.simple_tag
def optional(sheet: NestedForm, key: str, **extra: Any) -> str:
    """A text that may be absent. While it is blank, a box says whether the empty text is meant."""
    box = checkbox_control(sheet, key + EMPTY, {"aria_label": f"Empty text: {extra['aria_label']}"})
    markup = '<div class="optional">{}<label title="An empty text, rather than none">{}Empty</label></div>{}'
    return format_html(markup, text_control(sheet, key, extra), box, errors(sheet, key))


@register.simple_tag
def code(sheet: NestedForm, key: str, label: str = "", help: str = "", mode: str = "pgsql", **extra: Any) -> str:
    given = attributes(sheet, key, "readonly", {"rows": 1, "data_editor": mode, "spellcheck": "false", **extra})
    return framed(sheet, key, label, help, format_html("<textarea{}>\n{}</textarea>", given, sheet.text(key)))


@register.simple_tag
def select(
    sheet: NestedForm, key: str, options: Options, label: str = "", help: str = "", blank: str = "", **extra: Any
) -> str:
    """A value that is no longer offered stays chosen, so that opening and saving changes nothing."""
    chosen = sheet.text(key)
    choices = {"": blank} if blank else {}
    choices |= options if isinstance(options, Mapping) else {str(each): each for each in options}
    if chosen:
        choices.setdefault(chosen, chosen)
    rows = ((value, " selected" * (value == chosen), name) for value, name in choices.items())
    listed = format_html_join("", '<option value="{}"{}>{}</option>', rows)
    control = format_html("<select{}>{}</select>", attributes(sheet, key, "disabled", extra), listed)
    return framed(sheet, key, label, help, control)


@register.simple_tag
def checkbox(sheet: NestedForm, key: str, label: str = "", help: str = "", **extra: Any) -> str:
    control = checkbox_control(sheet, key, extra)
    if not label:
        return control
    markup = '<div class="field checkbox"><label>{}{}</label>{}{}</div>'
    return format_html(markup, control, label, errors(sheet, key), help_for(help))


@register.simple_tag
def hidden(sheet: NestedForm, key: str) -> str:
    return format_html('<input type="hidden" name="{}" value="{}">', sheet.name_of(key), sheet.text(key))


@register.simple_tag
def errors(sheet: NestedForm, key: str = "") -> str:
    """Those at or below a field that no control has shown."""
    name = sheet.name_of(key) if key else sheet.name
    below = [each for each in sheet.errors if f"{each}.".startswith(f"{name}.")]
    if not (messages := [message for each in below for message in sheet.errors.pop(each)]):
        return ""
    markup = '<div class="field-error" id="{}-{}-error">{}<span>{}</span></div>'
    return format_html(markup, sheet.prefix, name, icon("exclamation-circle"), " ".join(messages))


@register.simple_tag
def suggestions(name: str, options: Options) -> str:
    rows = options.items() if isinstance(options, Mapping) else ((each, "") for each in options)
    listed = format_html_join("", '<option value="{}">{}</option>', rows)
    return format_html('<datalist id="{}">{}</datalist>', name, listed)


def text_control(sheet: NestedForm, key: str, extra: dict[str, Any]) -> str:
    value, given = sheet.text(key), attributes(sheet, key, "readonly", {"autocomplete": "off", **extra})
    # An input would drop the line ends of a text that came from a file.
    if "\n" in value or "rows" in extra:
        return format_html("<textarea{}>\n{}</textarea>", given, value)
    return format_html('<input{} value="{}">', given, value)


def checkbox_control(sheet: NestedForm, key: str, extra: dict[str, Any]) -> str:
    given = attributes(sheet, key, "disabled", {"checked": sheet.flag(key), **extra})
    return format_html('<input type="checkbox"{}>', given)


def attributes(sheet: NestedForm, key: str, lock: str, extra: dict[str, Any]) -> str:
    name = sheet.name_of(key)
    given = {"name": name, "id": f"{sheet.prefix}-{name}", lock: not sheet.editable}
    if name in sheet.errors:
        given |= {"aria-invalid": "true", "aria-describedby": f"{sheet.prefix}-{name}-error"}
    return flatatt(given | {attribute.replace("_", "-"): value for attribute, value in extra.items() if value != ""})


def framed(sheet: NestedForm, key: str, label: str, help: str, control: str) -> str:
    caption = format_html('<label for="{}-{}">{}</label>', sheet.prefix, sheet.name_of(key), label) if label else ""
    return format_html('<div class="field">{}{}{}{}</div>', caption, control, errors(sheet, key), help_for(help))


def help_for(text: str) -> str:
    return format_html('<div class="help">{}</div>', text) if text else ""
