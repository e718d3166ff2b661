"""Do two endpoints run the same model?"""

from tellsign.comparing.comparison import compare
from tellsign.comparing.result import Comparison, Contrast, Sign

__all__ = ["Comparison", "Contrast", "Sign", "compare"]
