"""`python -m crawler_project.testing` runs the demo."""

import sys

from crawler_project.testing.demo import main

sys.exit(main())
