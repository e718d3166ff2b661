"""Names for NumPy arrays, by what they hold."""

import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.float64]
Floats = NDArray[np.float32]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Hashes = NDArray[np.uint32]
