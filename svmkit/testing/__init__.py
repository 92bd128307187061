"""The laws that every part obeys, as tests. svmkit's own parts are held to the same ones.

>>> svmkit.testing.check(MyLoss)

`check` runs them all, and `laws` gives them one by one, to parametrise a test with.
"""

from svmkit.base.errors import InputError

try:
    import hypothesis  # noqa: F401
except ImportError:
    raise InputError("Checking a part needs Hypothesis. Install it with: pip install 'svmkit[testing]'") from None

from svmkit.testing.cases import Data
from svmkit.testing.law import BrokenLaw, Law
from svmkit.testing.suite import check, laws

__all__ = ["BrokenLaw", "Data", "Law", "check", "laws"]
