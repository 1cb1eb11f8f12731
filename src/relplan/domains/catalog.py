"""Finds domains by name, and competition instances by number."""

from __future__ import annotations

import ast
import functools
import os
from importlib.util import find_spec
from pathlib import Path

from relplan.diagnostics import RelplanError, did_you_mean

_HERE = Path(__file__).parent
# The competition domain whose instance files a bundled domain reads.
ORIGINALS = {
    "sysadmin": "SysAdmin_MDP_ippc2011",
    "academic-advising": "AcademicAdvising_MDP_ippc2014",
    "game-of-life": "GameOfLife_MDP_ippc2011",
    "wildfire": "Wildfire_MDP_ippc2014",
}


def bundled_domains() -> dict[str, Path]:
    return {
        path.stem: path for path in sorted([*_HERE.glob("rddl/*.rddl"), *_HERE.glob("pddl/*.pddl")])
    }


@functools.cache
def repository_domains() -> dict[str, Path]:
    """rddlrepository's domain files by its names for them, found without running its code."""
    package = find_spec("rddlrepository")
    if package is None or package.origin is None:
        return {}
    found = {}
    for folder, subfolders, files in os.walk(Path(package.origin).with_name("archive")):
        subfolders[:] = [name for name in subfolders if name != "__pycache__"]
        if "domain.rddl" in files:
            found[_repository_name(Path(folder))] = Path(folder, "domain.rddl")
    return dict(sorted(found.items()))


def _repository_name(folder: Path) -> str:
    description = folder / "__init__.py"
    if description.is_file():
        for statement in ast.parse(description.read_bytes()).body:
            if isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Dict):
                info = ast.literal_eval(statement.value)
                return "_".join(filter(None, (info["name"], info["context"])))
    # The package gives no name to IPPC2018/WildlifePreserve/p1 and its siblings.
    return f"{folder.parent.name}_{folder.name}_{folder.parent.parent.name.lower()}"


def repository_names() -> list[str]:
    return list(repository_domains())


def _is_file(argument: str | Path) -> bool:
    """A file of the user's wins over a name. A folder, such as a run's, does not."""
    return os.path.exists(argument) and not os.path.isdir(argument)  # noqa: PTH110, PTH112


def bundled_name(domain: str | Path) -> str | None:
    """The bundled name that a DOMAIN argument is, if it is one."""
    is_bundled = isinstance(domain, str) and domain in bundled_domains() and not _is_file(domain)
    return str(domain) if is_bundled else None


def domain_path(domain: str | Path) -> Path:
    """The file that a DOMAIN argument means: a path, a bundled name or a repository name."""
    if not isinstance(domain, str | os.PathLike):
        raise RelplanError(f"a domain is a path or a name, not {domain!r}")
    if isinstance(domain, os.PathLike) or _is_file(domain):
        return Path(domain)
    bundled = bundled_domains()
    if path := bundled.get(domain) or repository_domains().get(domain):
        return path
    if domain and os.path.isdir(domain):  # noqa: PTH112
        advice = f"name the files in it, such as {Path(domain, 'domain.rddl')}"
        raise RelplanError(f"{domain} is a folder", hint=advice)
    if Path(domain).suffix or os.sep in domain:
        return Path(domain)
    related = [name for name in repository_domains() if name.lower().startswith(domain.lower())]
    hint = did_you_mean(domain, [*bundled, *repository_domains()])
    if related and domain.lower() not in bundled:
        hint = f"did you mean {' or '.join(map(repr, related[:6]))}?"
    hint = hint or f"the bundled domains are {', '.join(bundled)}"
    raise RelplanError(f"there is no file or domain called '{domain}'", hint=hint)


def numbered_instances(domain: str | Path) -> dict[int, Path]:
    """The competition instances of a named domain. A user's own file has none."""
    if not isinstance(domain, str) or _is_file(domain):
        return {}
    original = repository_domains().get(ORIGINALS.get(domain, domain))
    files = original.parent.glob("instance*.rddl") if original else ()
    numbers = {path.stem.removeprefix("instance"): path for path in files}
    return dict(sorted((int(text), path) for text, path in numbers.items() if text.isdecimal()))


def instance_numbers(domain: str | Path) -> list[int]:
    return list(numbered_instances(domain))
