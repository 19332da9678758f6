"""Turning Spark's error messages into a cause, a place and advice."""

import re
from collections.abc import Collection

from tasks.engines.outside import QueryFailed
from tasks.engines.spark.naming import Named
from workspaces.errors import suggestion

PLACE = re.compile(r"(?:; |\()line (\d+),? pos (\d+)|== SQL \(line (\d+), position (\d+)\) ==")
END_OF_CAUSE = re.compile(r" SQLSTATE: \w{5}|; line \d+ pos \d+|\n\s*(?:at |== SQL|JVM stacktrace|Driver stacktrace)")
MISSING_TABLE = re.compile(r"The table or view (.+?) cannot be found")
ABOUT_SETTINGS = re.compile(r' If necessary set "spark\.sql\.ansi\.enabled".*')


def failure(message: str, query: Named, datasets: Collection[str]) -> QueryFailed:
    kind, cause, advice = "", END_OF_CAUSE.split(message.strip())[0], ""
    if found := re.match(r"\[([A-Z_0-9]+)[A-Z_0-9.]*\] ", cause):
        kind, cause = found[1], ABOUT_SETTINGS.sub("", cause[found.end() :])
    if kind == "TABLE_OR_VIEW_NOT_FOUND" and (table := MISSING_TABLE.match(cause)):
        name = table[1].replace("`", "")
        cause, advice = f"There is no dataset {name}, and the cluster has no such table", suggestion(name, datasets)
    elif kind == "DIVIDE_BY_ZERO":
        cause, advice = "division by zero", "To get NULL there, divide by nullif(…, 0)."
    elif "spark.driver.maxResultSize" in cause:
        cause = "The result is larger than the cluster's spark.driver.maxResultSize"
        advice = "Work in slices, export it as Parquet, or ask the cluster's administrator to raise that."
    elif kind == "FAILED_READ_FILE" or kind == "PATH_NOT_FOUND":
        advice = "If a dataset or a file has just changed, try again. If not, tell a system administrator."
    return QueryFailed(cause.rstrip("."), _offset(message, query), advice.strip())


def _offset(message: str, query: Named) -> int | None:
    if not (found := PLACE.search(message)):
        return None
    return query.offset(int(found[1]), int(found[2])) if found[1] else query.offset(int(found[3]), int(found[4]) - 1)
