"""Write docs/catalogue.md from what `svmkit show` prints."""

from pathlib import Path

import svmkit
from svmkit.fitting import catalogue

HEAD = """# Catalogue

<!-- tools/regenerate.py writes this page from the variants' docstrings. -->

These are the built-in variants, as `svmkit show NAME` prints them. L is the loss, R is the regularizer, and sᵢ is the
weight of row i. [How to choose](choosing.md) says which variant suits which data.
"""


def page() -> str:
    sections = [HEAD]
    for variant in svmkit.registry().parts("variant").values():
        told = catalogue.details(variant)
        if told["package"] == "svmkit":
            parts = ", ".join(f"{slot} `{part}`" for slot, part in told["parts"].items())
            notes = "".join(f"- {paragraph}\n" for paragraph in told["description"])
            sections.append(
                f"## {told['name']}\n\n{told['summary']}\n\n    minimise {told['objective']}\n\n"
                f"- Parts: {parts}.\n{notes}- Run: `{told['examples'][0]}`\n"
            )
    return "\n".join(sections)


if __name__ == "__main__":
    (Path(__file__).parents[1] / "docs" / "catalogue.md").write_text(page(), encoding="utf-8")
