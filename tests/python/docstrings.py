"""Finds the public names of a module, and checks their docstrings."""

import doctest
import inspect
from dataclasses import is_dataclass
from functools import cached_property
from importlib import import_module

import numpy as np

import nearmost
from nearmost._docstrings import described_names, sections

_RAISE_NOTHING = {"nearmost.xarray.TreeAdapter.equals"}


def public_objects(*modules):
    """Each public class, function, method and property that nearmost defines, by dotted name."""
    found = {}
    for module in map(import_module, modules):
        for name in module.__all__:
            value = getattr(module, name)
            if callable(value) and _is_ours(value):
                found.setdefault(value, f"{module.__name__}.{name}")
                for member_name, member in _members(value):
                    found.setdefault(member, f"{module.__name__}.{name}.{member_name}")
    return {name: value for value, name in found.items()}


def _members(owner):
    for name, member in inspect.getmembers(owner) if inspect.isclass(owner) else ():
        if isinstance(member, property | cached_property):
            function = member.fget if isinstance(member, property) else member.func
        else:
            function = member = inspect.unwrap(member)
        if name[0] != "_" and inspect.isroutine(function) and _is_ours(function):
            yield name, member


def _is_ours(value):
    return (getattr(value, "__module__", None) or "").startswith("nearmost")


def check_docstring(name, value):
    """It describes every parameter and the result, and its examples print what they show."""
    assert value.__doc__, "there is no docstring"
    if isinstance(value, property | cached_property):
        return
    text, signature = sections(value.__doc__), inspect.signature(value)
    is_record = is_dataclass(value) or hasattr(value, "_fields")
    parameters = [each for each in signature.parameters if each != "self"]
    assert text[""], "there is no summary"
    assert list(described_names(text.get("Attributes" if is_record else "Args", ""))) == parameters
    if parameters and not is_record and name not in _RAISE_NOTHING:
        assert "Raises" in text
    if not inspect.isclass(value) and signature.return_annotation not in (None, "None"):
        assert "Returns" in text
    assert ">>>" in text.get("Examples", "")
    names = {"nearmost": nearmost, "np": np}
    examples = doctest.DocTestParser().get_doctest(value.__doc__, names, name, None, None)
    assert doctest.DocTestRunner(verbose=False).run(examples).failed == 0
