"""Users' projects, run by a pytest of their own."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path
from xml.etree import ElementTree

EXAMPLE = Path(__file__).parent.parent / "examples/softmax"
PYTEST = (sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-p", "no:hypothesispytest")


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.write("pytest.ini", "[pytest]")

    def write(self, name, text):
        (self.folder / name).write_text(textwrap.dedent(text))

    def tests(self, code):
        self.write("test_it.py", "import os, sys, pytest, opfarm\n" + textwrap.dedent(code))
        return self

    def run(self, *arguments, **variables):
        report = self.folder / "junit.xml"
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        done = subprocess.run(
            [*PYTEST, f"--junitxml={report}", *map(str, arguments)],
            cwd=self.folder,
            env=inherited | variables,
            capture_output=True,
            text=True,
            timeout=100,
        )
        print(done.stdout, done.stderr)
        return Run(done.returncode, done.stdout, report)

    def passes_the_example(self, *arguments, **variables):
        run = self.run(EXAMPLE, *arguments, **variables)
        assert (run.code, list(run.outcomes.values())) == (0, ["passed"] * 7)
        return run


class Run:
    """`outcomes` has "passed", "failure" (of the test itself), "error" or "skipped" for each test."""

    def __init__(self, code, output, report):
        self.code, self.output = code, output
        self.outcomes, self.properties = {}, {}
        for case in ElementTree.parse(report).iter("testcase"):
            name = case.get("name")
            marks = [self.outcomes.get(name), *(each.tag for each in case if each.tag != "properties")]
            self.outcomes[name] = " and ".join(filter(None, marks)) or "passed"
            self.properties[name] = {each.get("name"): each.get("value") for each in case.iter("property")}

    @property
    def not_passed(self):
        assert self.outcomes
        return {name: outcome for name, outcome in self.outcomes.items() if outcome != "passed"}
