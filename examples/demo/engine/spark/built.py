"""What the build put into this binary, and where the binary is."""

import json
from pathlib import Path

PACKAGE = Path(__file__).parent
RELEASE = PACKAGE.parent.parent.absolute()
MODEL = json.loads(__spec__.loader.get_data(str(PACKAGE / "MODEL.json")))
VERSION = "0.0.0-stand-in"
