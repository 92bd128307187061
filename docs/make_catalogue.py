"""Write catalogue.md from what `svmkit show` prints: python docs/make_catalogue.py"""

from pathlib import Path

import svmkit
from svmkit.fitting import catalogue

HEAD = """# Catalogue

`python docs/make_catalogue.py` writes this page from the variants' docstrings, which `svmkit show NAME` prints too.
L is the loss, R the regularizer and sᵢ a row's weight. [How to choose](choosing.md) compares the variants.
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
    Path(__file__).with_name("catalogue.md").write_text(page(), encoding="utf-8")
