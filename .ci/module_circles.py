"""Fails if modules of one crate import each other in a circle.

A folder counts as one module to those beside it, so layers depend one way as well as files.
"""

import re
import sys
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

Module = tuple[str, ...]

USE = re.compile(r"^ *(pub\S* )?use ((?:crate|super|self)::[^;]+);", re.MULTILINE)
INNERMOST_GROUP = re.compile(r"((?:\w+::)+)\{([^{}]*)\}")


def module_of(file: Path, src: Path) -> Module:
    parts = file.relative_to(src).with_suffix("").parts
    return parts[:-1] if parts[-1] in ("mod", "lib") else parts


def paths_in(tree: str) -> list[str]:
    """Turns `a::{b, c::{d}}` into `a::b` and `a::c::d`."""
    while group := INNERMOST_GROUP.search(tree):
        items = [group[1] + item.strip() for item in group[2].split(",") if item.strip()]
        tree = tree[: group.start()] + ",".join(items) + tree[group.end() :]
    return [path.split()[0] for path in tree.split(",") if path.strip()]


def absolute(path: str, module: Module) -> Module:
    for segment in path.split("::"):
        if segment == "crate":
            module = ()
        elif segment == "super":
            module = module[:-1]
        elif segment != "self":
            module = (*module, segment)
    return module


def circle_in(src: Path) -> list[str]:
    files = {module_of(file, src): file for file in src.rglob("*.rs") if file.stem != "tests"}
    imports: list[tuple[Module, Module]] = []
    reexports: dict[Module, Module] = {}
    for module, file in files.items():
        code = file.read_text().split("#[cfg(test)]\nmod tests {")[0]
        for visibility, tree in USE.findall(code):
            for path in paths_in(tree):
                target = absolute(path, module)
                if visibility:
                    reexports[(*module, target[-1])] = target
                else:
                    imports.append((module, target))

    needs: dict[str, set[str]] = defaultdict(set)
    for module, target in imports:
        target = reexports.get(target, target)
        while target not in files:
            target = target[:-1]
        # Compare the two where their paths part.
        depth = 0
        while depth < len(module) and module[depth : depth + 1] == target[depth : depth + 1]:
            depth += 1
        if module != target:
            needs["/".join(module[: depth + 1]) + "/" * (depth == len(module))].add(
                "/".join(target[: depth + 1]) + "/" * (depth == len(target))
            )
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        return list(error.args[1])
    return []


def main() -> int:
    status = 0
    for src in sorted(Path(__file__).parent.parent.glob("agui-*/src")):
        if circle := circle_in(src):
            print(f"{src.parent.name}: {' is used by '.join(circle)}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
