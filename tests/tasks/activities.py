"""Short ways to write activities."""


def on(target, *operations, **properties):
    return {"target": target, "operations": list(operations), **properties}


def sql(text, **properties):
    return {"operations": [{"sql": text}], **properties}


def note(text, **properties):
    """Appends a text to the dataset log."""
    return on("log", {"insert": f"select '{text}' as v"}, **properties)


def setting(variable, expression, scope="root", **field):
    fields = [{"field": "x", "variable": variable, "scope": scope, **field}]
    return {"set_variables": {"query": f"select {expression} as x", "fields": fields}}
