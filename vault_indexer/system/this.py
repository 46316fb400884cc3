"""Which system this is. Only `system/` may ask, and it asks at each use, so that tests can run either side."""

import sys

IS_MACOS = sys.platform == "darwin"
