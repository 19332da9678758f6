"""Template tags for the controls of a nested form. They are in Python because a large form has thousands."""

from collections.abc import Iterable, Mapping
from typing import Any

from django import template
from django.forms.utils import flatatt
from django.utils.html import format_html, format_html_join

from tasks.documents.nested_form import EMPTY, NestedForm
from workspaces.web.tags import icon

register = template.Library()
register.filter("rows", NestedForm.rows)
register.filter("part", lambda form, key: form.part(key))
register.filter("text", NestedForm.text)
register.filter("texts", NestedForm.texts)
register.filter("flag", NestedForm.flag)

Options = Mapping[str, str] | Iterable[str]


@register.simple_tag
def text(form: NestedForm, key: str, label: str = "", help: str = "", **extra: Any) -> str:
    """Render a text field. If it has no label, pass `aria_label`."""
    return render_field(form, key, label, help, text_control(form, key, extra))


@register.simple_tag
def optional(form: NestedForm, key: str, **extra: Any) -> str:
    """Render an optional text field, with a checkbox that distinguishes the empty text from no value."""
    box = checkbox_control(form, key + EMPTY, {"aria_label": f"Empty text: {extra['aria_label']}"})
    markup = '<div class="optional">{}<label title="An empty text, rather than none">{}Empty</label></div>{}'
    return format_html(markup, text_control(form, key, extra), box, errors(form, key))


@register.simple_tag
def code(form: NestedForm, key: str, label: str = "", help: str = "", mode: str = "pgsql", **extra: Any) -> str:
    given = attributes(form, key, "readonly", {"rows": 1, "data_editor": mode, "spellcheck": "false", **extra})
    return render_field(form, key, label, help, format_html("<textarea{}>\n{}</textarea>", given, form.text(key)))


@register.simple_tag
def select(
    form: NestedForm, key: str, options: Options, label: str = "", help: str = "", blank: str = "", **extra: Any
) -> str:
    """Render a select. A value that is no longer offered stays selected, so opening and saving changes nothing."""
    chosen = form.text(key)
    choices = {"": blank} if blank else {}
    choices |= options if isinstance(options, Mapping) else {str(each): each for each in options}
    if chosen:
        choices.setdefault(chosen, chosen)
    rows = ((value, " selected" * (value == chosen), name) for value, name in choices.items())
    listed = format_html_join("", '<option value="{}"{}>{}</option>', rows)
    control = format_html("<select{}>{}</select>", attributes(form, key, "disabled", extra), listed)
    return render_field(form, key, label, help, control)


@register.simple_tag
def checkbox(form: NestedForm, key: str, label: str = "", help: str = "", **extra: Any) -> str:
    control = checkbox_control(form, key, extra)
    if not label:
        return control
    markup = '<div class="field checkbox"><label>{}{}</label>{}{}</div>'
    return format_html(markup, control, label, errors(form, key), help_for(help))


@register.simple_tag
def hidden(form: NestedForm, key: str) -> str:
    return format_html('<input type="hidden" name="{}" value="{}">', form.name_of(key), form.text(key))


@register.simple_tag
def errors(form: NestedForm, key: str = "") -> str:
    """Render the errors of a field and its subfields that no control has shown yet."""
    name = form.name_of(key) if key else form.name
    below = [each for each in form.errors if f"{each}.".startswith(f"{name}.")]
    if not (messages := [message for each in below for message in form.errors.pop(each)]):
        return ""
    markup = '<div class="field-error" id="{}-{}-error">{}<span>{}</span></div>'
    return format_html(markup, form.prefix, name, icon("exclamation-circle"), " ".join(messages))


@register.simple_tag
def suggestions(name: str, options: Options) -> str:
    rows = options.items() if isinstance(options, Mapping) else ((each, "") for each in options)
    listed = format_html_join("", '<option value="{}">{}</option>', rows)
    return format_html('<datalist id="{}">{}</datalist>', name, listed)


def text_control(form: NestedForm, key: str, extra: dict[str, Any]) -> str:
    value, given = form.text(key), attributes(form, key, "readonly", {"autocomplete": "off", **extra})
    # An <input> would drop the line breaks of a text that was imported from a file.
    if "\n" in value or "rows" in extra:
        return format_html("<textarea{}>\n{}</textarea>", given, value)
    return format_html('<input{} value="{}">', given, value)


def checkbox_control(form: NestedForm, key: str, extra: dict[str, Any]) -> str:
    given = attributes(form, key, "disabled", {"checked": form.flag(key), **extra})
    return format_html('<input type="checkbox"{}>', given)


def attributes(form: NestedForm, key: str, lock: str, extra: dict[str, Any]) -> str:
    name = form.name_of(key)
    given = {"name": name, "id": f"{form.prefix}-{name}", lock: not form.editable}
    if name in form.errors:
        given |= {"aria-invalid": "true", "aria-describedby": f"{form.prefix}-{name}-error"}
    return flatatt(given | {attribute.replace("_", "-"): value for attribute, value in extra.items() if value != ""})


def render_field(form: NestedForm, key: str, label: str, help: str, control: str) -> str:
    caption = format_html('<label for="{}-{}">{}</label>', form.prefix, form.name_of(key), label) if label else ""
    return format_html('<div class="field">{}{}{}{}</div>', caption, control, errors(form, key), help_for(help))


def help_for(text: str) -> str:
    return format_html('<div class="help">{}</div>', text) if text else ""
