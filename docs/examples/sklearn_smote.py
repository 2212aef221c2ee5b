"""imbalanced-learn's SMOTE takes a nearmost estimator, and a nearmost classifier learns from it."""

import numpy as np
from imblearn.over_sampling import SMOTE
from sklearn.datasets import make_classification
from sklearn.metrics import recall_score
from sklearn.model_selection import train_test_split

from nearmost.neighbors import KNeighborsClassifier, NearestNeighbors

X, y = make_classification(2000, 6, weights=[0.95], class_sep=0.7, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

# SMOTE's five neighbours are six here, because each row finds itself first.
smote = SMOTE(k_neighbors=NearestNeighbors(n_neighbors=6), random_state=0)
X_even, y_even = smote.fit_resample(X_train, y_train)
assert np.array_equal(X_even, SMOTE(random_state=0).fit_resample(X_train, y_train)[0])

for name, data in {"as given": (X_train, y_train), "with SMOTE": (X_even, y_even)}.items():
    predicted = KNeighborsClassifier().fit(*data).predict(X_test)
    print(f"Recall of the rare class, {name}: {recall_score(y_test, predicted):.2f}")
