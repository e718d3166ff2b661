"""Saves an English reference whose space and calibration have seen no reply of some sources."""

from benchmarks.identity.setting import APPS, Study, arguments
from tellsign.identity.training.trials import Fold


def main():
    parser = arguments(__doc__)
    parser.add_argument("--sources", default=",".join(APPS), help="by default, those most like real apps")
    parser.add_argument("--output", required=True)
    options = parser.parse_args()
    study, sources = Study(options.corpus), options.sources.split(",")
    reference = study.reference(Fold("source", study.rows_of(sources)), study.blind_to(sources))
    reference.save(options.output, overwrite=True)


if __name__ == "__main__":
    main()
