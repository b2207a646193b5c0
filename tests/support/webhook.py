"""An alert URL on loopback that keeps what it is sent."""

import json

from tests.support.supplier import Answer, Supplier


class Webhook(Supplier):
    def __init__(self):
        super().__init__()
        self.messages = []
        self.is_down = False
        self.alert_url = f"{self.url.replace('http', 'json')}/hook-secret-path"
        self.answer = self._receive

    @property
    def titles(self):
        return [message["title"] for message in self.messages]

    def _receive(self, request):
        if self.is_down:
            return Answer(status=500)
        if request.method == "POST":
            self.messages.append(json.loads(request.body))
        return {}
