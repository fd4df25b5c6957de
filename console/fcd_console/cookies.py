"""The console sets these cookies, and proves with a token that a form is one of its own."""

import hashlib
import hmac

from fastapi import Request, Response

from fcd_console.addresses import PREFIX

SIGN_IN = "fcd_sign_in"
VISITOR = "fcd_visitor"
"""This cookie stands in for the sign-in, so that the forms before it have a token too."""
NOTICE = "fcd_notice"
PAGE_STAYS = "fcd_page_stays"
"""`sign_in.js` sets this cookie as a form is sent."""


def set_cookie(request: Request, response: Response, name: str, value: str) -> None:
    # Behind a proxy with TLS, the browser's own word for the scheme may be the only one.
    seen_as = (str(request.url), request.headers.get("origin", ""))
    is_secure = any(each.startswith("https:") for each in seen_as)
    response.set_cookie(name, value, path=PREFIX, secure=is_secure, httponly=True, samesite="lax")


def drop_cookie(response: Response, name: str) -> None:
    response.delete_cookie(name, path=PREFIX, httponly=True)


def form_token(secret: str) -> str:
    return hmac.new(secret.encode(errors="replace"), b"form", hashlib.sha256).hexdigest()
