from .errors import BagwoodError as BagwoodError
from .estimators.ensembles import BaggedTreesClassifier as BaggedTreesClassifier
from .estimators.ensembles import BaggedTreesRegressor as BaggedTreesRegressor
from .estimators.ensembles import RandomForestClassifier as RandomForestClassifier
from .estimators.ensembles import RandomForestRegressor as RandomForestRegressor
from .estimators.loading import load as load
from .estimators.single import CartClassifier as CartClassifier
from .estimators.single import OBSTreeClassifier as OBSTreeClassifier
