"""The paper's features by this product: SOURCE OUTPUT.parquet"""

import sys

from pdm_core import paper_features

if __name__ == "__main__":
    paper_features(sys.argv[1]).write_parquet(sys.argv[2])
