"""A report as JUnit XML, which CI servers show."""

import re
from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from trunkline.evaluation.answers.report import Report

_NOT_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def junit_xml(report: Report) -> bytes:
    counts = {"tests": str(len(report.results)), "failures": str(len(report.failed)), "errors": "0"}
    counts["time"] = f"{sum(run.seconds for run in report.runs):.3f}"
    root = Element("testsuites", counts)
    suite = SubElement(root, "testsuite", counts, name="trunkline eval")
    seen: Counter[tuple[str, str]] = Counter()
    for result in report.results:
        file = str(result.filed.file)
        name = result.filed.name
        seen[file, name] += 1
        if seen[file, name] > 1:  # CI servers keep only one test of a name.
            name = f"{name} ({seen[file, name]})"
        seconds = sum(run.seconds for run in result.runs)
        test = SubElement(suite, "testcase", name=name, classname=file, time=f"{seconds:.3f}")
        if problems := result.problems:
            SubElement(test, "failure", message=problems[0]).text = "\n".join(problems)
            SubElement(test, "system-out").text = "\n\n".join(result.shown_run.replies)
    indent(root)
    written = _NOT_XML.sub("\ufffd", tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{written}\n'.encode()
