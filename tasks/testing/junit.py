"""The results of tests as JUnit XML, which CI services show."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple
from xml.etree import ElementTree

from tasks.models import DtpTestResult

NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
ELEMENTS = {"failed": "failure", "invalid": "error", "cancelled": "error"}


class Case(NamedTuple):
    result: DtpTestResult
    file: str
    line: int
    text: str
    """Why it has not passed."""


def junit_xml(workspace: str, cases: Sequence[Case]) -> bytes:
    root = ElementTree.Element("testsuites", {"name": workspace, **totals(cases)})
    for dtp, group in groupby(cases, lambda case: case.result.dtp.code):
        own = list(group)
        suite = ElementTree.SubElement(root, "testsuite", {"name": dtp, **totals(own)})
        for result, file, line, text in own:
            facts = {"classname": f"{workspace}.{dtp}", "name": result.code, "time": f"{result.seconds or 0:.3f}"}
            element = ElementTree.SubElement(suite, "testcase", {**facts, "file": cleaned(file), "line": str(line)})
            if kind := ELEMENTS.get(result.state):
                ElementTree.SubElement(element, kind, message=cleaned(text).partition("\n")[0]).text = cleaned(text)
            if result.log:
                ElementTree.SubElement(element, "system-out").text = cleaned(result.log)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))


def totals(cases: Sequence[Case]) -> dict[str, str]:
    kinds = [ELEMENTS.get(case.result.state) for case in cases]
    counts = {"tests": len(cases), "failures": kinds.count("failure"), "errors": kinds.count("error")}
    seconds = sum(case.result.seconds or 0 for case in cases)
    return {key: str(count) for key, count in counts.items()} | {"time": f"{seconds:.3f}"}


def cleaned(text: str) -> str:
    return NOT_IN_XML.sub("\N{REPLACEMENT CHARACTER}", text)
