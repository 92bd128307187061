"""Write the files that are made from the code: python tools/regenerate.py

They are tests/public.txt, docs/interfaces.md and docs/catalogue.md. tools/make_picture.py draws the README's picture.
"""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
# The list of promises comes first, because the page of interfaces shows only what is on it.
SCRIPTS = ("tests/promises.py", "tools/make_interfaces.py", "tools/make_catalogue.py")

if __name__ == "__main__":
    sys.exit(any(subprocess.run([sys.executable, ROOT / script]).returncode for script in SCRIPTS))
