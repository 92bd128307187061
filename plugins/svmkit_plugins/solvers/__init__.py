"""Solvers. Each module imports its heavy libraries only when it runs, so that listing parts stays quick."""

from svmkit_plugins.solvers.coordinate import Coordinate
from svmkit_plugins.solvers.direct import Direct
from svmkit_plugins.solvers.eigen import Eigen
from svmkit_plugins.solvers.interior import Interior
from svmkit_plugins.solvers.majorise import ConcaveConvex, HalfQuadratic
from svmkit_plugins.solvers.newton import Newton
from svmkit_plugins.solvers.osqp import Osqp
from svmkit_plugins.solvers.pdprox import Pdprox
from svmkit_plugins.solvers.ridge_search import RidgeSearch
from svmkit_plugins.solvers.sgd import Sgd
from svmkit_plugins.solvers.smo import Smo

PARTS = (Smo, Newton, Interior, RidgeSearch, Coordinate, Direct, Eigen, Osqp, Pdprox, Sgd, HalfQuadratic, ConcaveConvex)
