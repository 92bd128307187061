"""Write docs/interfaces.md from the docstrings."""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import svmkit
import svmkit.testing

ROOT = Path(__file__).parents[1]
HEAD = """# Part interfaces

<!-- tools/regenerate.py writes this page from the docstrings. -->

This is the reference for authors of parts. Start with the tutorial, [Plugins](plugins.md). Each name
here is `svmkit.NAME`, or in the last section `svmkit.testing.NAME`. A part must define the methods in **bold**, and may
override the others. `Array` is a NumPy array, and `Matrix` is one or a SciPy CSR array.

A field's type is `float`, `int`, `bool`, `str`, a `Literal`, a `Sequence`, a union, a kind of part, or one of `Finite`,
`Positive`, `NonNegative`, `Fraction` (from 0 to 1), `Count` (from 1) and `Column` (a name or an index).
"""
SECTIONS = {
    "Every part": "Part Rule Search Objection Registry registry",
    "Losses": "Loss ConvexLoss PiecewiseLoss Piece RescaledLoss DifferenceLoss",
    "Regularizers": "Regularizer Norm GroupNorm PiecewiseRegularizer SquaredNorm",
    "Constraints": "Constraint BoundConstraint LinearConstraint ScoreConstraint PoolConstraint ProjectionConstraint "
    "BallConstraint",
    "Kernels": "Kernel ExplicitKernel FeatureMap InputKernel Basis Gram",
    "Weightings": "Weighting",
    "Label noise": "LabelNoise LabelEvidence",
    "Formulations": "Formulation SemiSupervised Graded Task Risk Term NormBound Ratio Form Plane",
    "Multiclass schemes": "Multiclass",
    "Variants": "Variant",
    "Solvers": "Solver RatioSolver Auto Outline objections_of Problem Batch DualVariables Solution Monitor Certificate "
    "NormBounded Ball Bounds",
    "Data": "Rows Sample Columns FeatureDesign LazyDesign KernelDesign Legend Feature",
    "Helpers": "dense dense_if_faster squared_norms median memory_shortage spread each blas_threads warn check_time "
    "in_steps cholesky low_rank compiled compiled_in_place",
}
_FIELD = re.compile(r"field\((?:default=([^,]*).*|default_factory=dict)\)|MappingProxyType\(\{\}\)")


def page() -> str:
    sections = [(title, svmkit, names.split()) for title, names in SECTIONS.items()]
    blocks = [HEAD]
    for title, module, names in [*sections, ("Testing", svmkit.testing, svmkit.testing.__all__[::-1])]:
        blocks += [f"## {title}\n", *(block for name in names for block in _entry(getattr(module, name)))]
    return "\n".join(blocks)


def _entry(thing: Any) -> Iterator[str]:
    (node,) = ast.parse(inspect.getsource(thing)).body
    assert isinstance(node, ast.ClassDef | ast.FunctionDef)
    yield f"### {node.name}\n"
    if isinstance(node, ast.FunctionDef):
        yield f"`{_signature(node)}`\n"
    elif bases := [name for name in map(ast.unparse, node.bases) if name in svmkit.__all__]:
        yield f"Extends `{bases[0]}`.\n"
    yield f"{_prose(ast.get_docstring(node) or '')}\n"
    if isinstance(node, ast.ClassDef) and (members := "".join(_members(node))):
        yield members


def _members(node: ast.ClassDef) -> Iterator[str]:
    """The fields, and the methods that have a docstring, as far as they are public."""
    promised = _promised(node.name)
    for member in node.body:
        name = ast.unparse(member.target) if isinstance(member, ast.AnnAssign) else getattr(member, "name", "")
        if name not in promised:
            continue
        if isinstance(member, ast.AnnAssign):
            yield f"- `{_FIELD.sub(lambda match: match[1] or '{}', ast.unparse(member))}`\n"
        if isinstance(member, ast.FunctionDef) and (told := ast.get_docstring(member)):
            stress = "**" * ("abstractmethod" in map(ast.unparse, member.decorator_list))
            item = f"{stress}`{_signature(member)}`{stress}: {_prose(' '.join(told.split()))}"
            yield textwrap.fill(item, 120, initial_indent="- ", subsequent_indent="  ") + "\n"


def _promised(owner: str) -> set[str]:
    """A class's members in public.txt, with those of its bases."""
    listing = (ROOT / "tests" / "public.txt").read_text(encoding="utf-8")
    owners = "|".join([owner, *re.findall(rf"\.{owner} extends (\w+)", listing)])
    return set(re.findall(rf"\.(?:{owners})\.(\w+)", listing))


def _signature(node: ast.FunctionDef) -> str:
    returns = ast.unparse(node.returns) if node.returns else "None"
    if any("property" in ast.unparse(decorator) for decorator in node.decorator_list):
        return f"{node.name}: {returns}"
    arguments = ast.unparse(node.args).removeprefix("self").removeprefix("cls").removeprefix(", ").removeprefix("/, ")
    return f"{node.name}({arguments}) -> {returns}".replace("'", "")


def _prose(text: str) -> str:
    """The star of a conjugate is not emphasis."""
    return re.sub(r"`[^`]*`|\*", lambda match: r"\*" if match[0] == "*" else match[0], text)


if __name__ == "__main__":
    (ROOT / "docs" / "interfaces.md").write_text(page(), encoding="utf-8")
