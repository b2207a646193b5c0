"""A supplier's feed of changes, swept one step at a time."""

CURSOR = {"kind": "revision", "param": "since", "revision": "rev", "removed": "gone"}


class ChangeFeed:
    def __init__(self, project, kind="commerce", **block):
        self.project = project
        self.kind = kind
        self.block = {"cursor": CURSOR, **block}
        self.pages = []
        self.declare()

    def declare(self, **more):
        self.block |= more
        self.project.declare(**{self.kind: self.block})

    def sweep(self, *pages, **options):
        """Add pages to the feed, and sweep it. A page is a list of records, or `{"gone": [...]}`."""
        self.pages += [page if isinstance(page, dict) else {"items": page} for page in pages]
        self.project.supplier.answer = self.answer
        return self.project.sweep(self.kind, **options)

    def answer(self, request):
        since = int(request.params.get("since", 0))
        page = self.pages[since] if since < len(self.pages) else {}
        return {"items": [], "gone": [], "rev": min(since + 1, len(self.pages))} | page
