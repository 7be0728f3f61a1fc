"""An OIDC provider's token endpoint, on loopback."""

import base64
import json
import ssl
import time
from urllib.parse import parse_qsl, unquote_plus

from harness.web import serve
from system.security.broker import USER

CLIENT_ID = "orders app"
CLIENT_SECRET = "s3cret:client+/%"


def make_token(life_s):
    def encode(part):
        return base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=")

    return f"{encode({'alg': 'none'})}.{encode({'sub': USER, 'exp': time.time() + life_s})}."


class Provider:
    """`secret` is the one that it takes; `tokens` and `forms` are those of the granted requests."""

    def __init__(self, lab, identity, life_s=3600):
        self.secret = CLIENT_SECRET
        self.life_s = life_s
        self.tokens = []
        self.forms = []
        self.refusals = 0
        self.delay_s = 0
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(*identity)
        self.url = serve(lab, self._answer, tls) + "/token"

    def _answer(self, request, body):
        time.sleep(self.delay_s)
        pair = base64.b64decode(request.headers["Authorization"].removeprefix("Basic ")).decode()
        if [unquote_plus(part) for part in pair.split(":")] != [CLIENT_ID, self.secret]:
            self.refusals += 1
            return 401, json.dumps({"error": "invalid_client", "error_description": f"no {pair}"})
        self.forms.append(dict(parse_qsl(body.decode())))
        self.tokens.append(token := make_token(self.life_s))
        return 200, json.dumps({"access_token": token, "token_type": "Bearer", "expires_in": self.life_s})
