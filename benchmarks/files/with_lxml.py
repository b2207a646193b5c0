"""The floor for a feed: parse its files as a stream, and drop each record unread."""

import sys

from lxml import etree

count = 0
for path in sys.argv[2:]:
    for _, record in etree.iterparse(path, tag=("offer", "Товар", "Предложение")):
        count += 1
        record.clear()
        while record.getprevious() is not None:
            del record.getparent()[0]
if count != int(sys.argv[1]) * len(sys.argv[2:]):
    sys.exit(f"It found {count} records.")
