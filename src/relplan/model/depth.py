"""How deep an expression may be, and room on Python's stack to recurse over one."""

import sys

from relplan.model.expressions import Expression, children

MAX_DEPTH = 400
# Ten frames for each level of the deepest expression, above the usual thousand for the caller.
RECURSION_LIMIT = 1000 + 10 * MAX_DEPTH


def depth_of(expression: Expression) -> int:
    depth, level = 0, [expression]
    while level:
        depth, level = depth + 1, [child for node in level for child in children(node)]
    return depth


def allow_deep_expressions() -> None:
    """Raise Python's recursion limit. The parser calls this when it meets a deep expression."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), RECURSION_LIMIT))
