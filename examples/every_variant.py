"""Fit every installed variant, with and without a kernel, on data that comes with scikit-learn."""

from sklearn.datasets import load_diabetes, load_wine
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

import svmkit

X, y = load_diabetes(return_X_y=True)
wine = train_test_split(*load_wine(return_X_y=True), random_state=0)
numbers, grades = (train_test_split(X, target, random_state=0) for target in (scale(y), y // 100))
splits = {"classification": wine, "outliers": wine, "regression": numbers, "ordinal": grades, "ranking": grades}
units = {"classification": "accuracy", "regression": "R²", "ordinal": "−MAE", "ranking": "pairwise accuracy"}

print(f"{'variant':19} {'kernel':7} {'solver':17} {'status':11} test score")
for variant in svmkit.registry().parts("variant"):
    task = svmkit.compose(variant).task
    X_train, X_test, y_train, y_test = splits[task]
    # A linear boundary around centred rows would be no boundary at all.
    for kernel in ("rbf",) if task == "outliers" else ("linear", "rbf"):
        model = make_pipeline(StandardScaler(), svmkit.compose(variant, kernel=kernel))
        if task == "outliers":
            # One cultivar is normal, and the other two are the outliers.
            model.fit(X_train[y_train == 0])
            score = f"{roc_auc_score(y_test == 0, model.decision_function(X_test)):.3f} AUC"
        else:
            score = f"{model.fit(X_train, y_train).score(X_test, y_test):.3f} {units[task]}"
        report = model[-1].report_
        print(f"{variant:19} {kernel:7} {report.solver:17} {report.status:11} {score}")
