"""Names for the numpy arrays that most signatures have, and a way to match their rows."""

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]
type Mask = NDArray[np.bool_]
type Indices = NDArray[np.intp]


def label_rows(rows: Indices) -> Indices:
    """Numbers from 0 on, that are equal for rows with the same entries in any order."""
    labels = np.zeros(len(rows), np.intp)
    for column in np.sort(rows, axis=1).T:
        labels = np.unique(labels * (column.max(initial=0) + 1) + column, return_inverse=True)[1]
    return labels
