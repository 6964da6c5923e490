"""Listing the parameters of a function or class that a test calls.

failfirst then tries the optional ones that the test leaves out, to see whether a patch changes what
they do.
"""

import inspect
from typing import Any, Dict, List

from .describe import Describer
from .literals import literal


def parameters_of(callee: Any, describer: Describer) -> List[Dict[str, Any]]:
    """Return the parameters as JSON data, or an empty list unless `callee` is the project's.

    A class that takes `**options` is assumed to pass them on to its bases, so their parameters are
    listed too.
    """
    try:
        bases = callee.__mro__ if inspect.isclass(callee) else (callee,)
        if not any(describer.is_ours(getattr(base, "__module__", None)) for base in bases):
            return []
        found = dict(inspect.signature(callee).parameters)
        takes_more = _takes_any_option(found)
        for base in bases[1:]:
            if takes_more and inspect.isfunction(vars(base).get("__init__")):
                inherited = inspect.signature(vars(base)["__init__"]).parameters
                takes_more = _takes_any_option(inherited)
                for name, each in inherited.items():
                    if each.default is not each.empty and name not in found:
                        found[name] = each.replace(kind=each.KEYWORD_ONLY)
        return [_described(each) for each in found.values()]
    except Exception:
        return []


def _takes_any_option(parameters: Any) -> bool:
    """Return True if one of the parameters is `**kwargs`."""
    return any(each.kind is each.VAR_KEYWORD for each in parameters.values())


def _described(parameter: inspect.Parameter) -> Dict[str, Any]:
    """Return a parameter as JSON data. Its default is None unless it is a literal."""
    annotation = parameter.annotation
    return {
        "name": parameter.name,
        "kind": parameter.kind.name,
        "default": None if parameter.default is parameter.empty else literal(parameter.default),
        "annotation": "" if annotation is parameter.empty else _annotation_text(annotation),
    }


def _annotation_text(annotation: Any) -> str:
    """Return an annotation as it would be written, such as `int`."""
    return annotation.__name__ if type(annotation) is type else str(annotation)
