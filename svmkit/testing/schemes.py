"""The laws of multiclass schemes."""

import numpy as np
from hypothesis import strategies as st

from svmkit.parts.multiclass import Multiclass, checked_coding
from svmkit.testing.law import require

classes = st.integers(3, 9)


def decodes_its_own_code(part: Multiclass, classes: int) -> None:
    """a row that is on its class's side in every problem gets that class"""
    scores = checked_coding(part, classes).sign().toarray().T
    own = part.class_scores(scores, classes)
    require(np.shape(own) == (classes, classes), "class_scores must have a column for each class.")
    found = own.argmax(axis=1)
    require(found == np.arange(classes), "Class {k} is taken for class {found}.", k=np.arange(classes), found=found)


def a_decided_row_keeps_its_winner(part: Multiclass, classes: int) -> None:
    """a row that `is_decided` has the same winner anywhere within its errors"""
    random, shape = np.random.default_rng(classes), (200, checked_coding(part, classes).shape[0])
    scores, error = random.normal(size=shape), random.exponential(0.2, shape)
    first, second = (part.class_scores(scores + k * error, classes) for k in (0, random.choice([-1, 1], shape)))
    changed = part.is_decided(scores, error, classes) & (first.argmax(axis=1) != second.argmax(axis=1))
    require(~changed, "The winner of a decided row changes within its errors.")


LAWS = (decodes_its_own_code, a_decided_row_keeps_its_winner)
