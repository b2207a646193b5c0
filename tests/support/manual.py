"""The examples in the manual, so that tests run the very text that users copy."""

import re

from resources.packaged import PACKAGED_FILES


def read_examples(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", (PACKAGED_FILES / "docs" / page).read_text())
