"""Runs another library's installed tests with nearmost's classes in place of its own."""

import re
import sys
from unittest import mock

import pytest


class Exceptions:
    """Marks the listed cases as certain to fail, and refuses a pattern that matches none."""

    def __init__(self, reasons):
        self.reasons = reasons

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items):
        for pattern, reason in self.reasons.items():
            cases = [item for item in items if re.match(pattern, item.nodeid.partition("::")[2])]
            if not cases:
                raise pytest.UsageError(f"no test matches the exception {pattern!r}")
            for case in cases:
                case.add_marker(pytest.mark.xfail(reason=reason, strict=True))


def run(modules, swaps, exceptions):
    """Exits with pytest's status. The script's own arguments go to pytest.

    `swaps` maps a dotted name to what replaces it. `exceptions` maps a regular expression for the
    start of a case's name, such as `TestClass::test_name[parameters]`, to the reason that it fails.
    """
    for name, replacement in swaps.items():
        mock.patch(name, replacement).start()
    # An empty configuration keeps this project's own pytest settings off the other's tests.
    arguments = ["-q", "-c", "/dev/null", "-p", "no:cacheprovider", "--pyargs", *modules]
    sys.exit(pytest.main(arguments + sys.argv[1:], plugins=[Exceptions(exceptions)]))
