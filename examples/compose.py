"""Compose models from parts, add a loss of your own, and keep the result in a file."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.preprocessing import StandardScaler

import svmkit


@dataclass(frozen=True)
class SmoothHinge(svmkit.PiecewiseLoss):
    """The hinge with its corner rounded over `width`."""

    name = "smooth_hinge"

    width: svmkit.Positive = 0.5

    def pieces(self) -> list[svmkit.Piece]:
        return [svmkit.Piece(lo=0, hi=1, q=self.width)]


svmkit.registry().add(SmoothHinge)

X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
scaler = StandardScaler().fit(X_train)
X_train, X_test = scaler.transform(X_train), scaler.transform(X_test)

models = {
    "plain": svmkit.compose("svm"),
    "kernel": svmkit.compose("svm", kernel="rbf(gamma=0.02)", C=10),
    "sparse": svmkit.compose("svm", loss="pinball(tau=0.1)", regularizer="l1", C=0.1),
    "signed": svmkit.compose("svm", constraints=["box(upper=0)"]),
    "robust": svmkit.compose("rsvm_pdprox"),
    "own loss": svmkit.compose("svm", loss="smooth_hinge", kernel="rbf"),
}
for name, model in models.items():
    report = model.fit(X_train, y_train).report_
    columns = f"{np.count_nonzero(model.coef_)} columns" if hasattr(model, "coef_") else "kernel"
    print(f"{name:9} {model.score(X_test, y_test):.3f}  {report.status:10} {report.solver:17} {columns}")

search = GridSearchCV(models["own loss"], {"loss__width": [0.1, 1], "C": [1, 10]}).fit(X_train, y_train)
with tempfile.TemporaryDirectory() as folder:
    svmkit.save(search.best_estimator_, Path(folder, "model.svmkit"))
    reloaded = svmkit.load(Path(folder, "model.svmkit"))
print(f"tuned to {search.best_params_} and reloaded: {reloaded.score(X_test, y_test):.3f}")
