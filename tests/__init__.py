import os

# The tests' models are so small that a second thread would mostly spin. NumPy reads this on import.
os.environ.setdefault("OMP_NUM_THREADS", "1")
