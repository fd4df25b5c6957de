"""Every page takes a `PageRequest`: as `Anyone`, `Viewer`, `Steward` or `Admin`, by its right."""

import hmac
import re
import secrets
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Annotated, Any, Concatenate, ParamSpec, TypeVar
from urllib.parse import quote, unquote, urlencode

from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic import ValidationError
from sqlmodel import Session
from starlette.datastructures import FormData, UploadFile

from fcd.errors import (
    EncodingError,
    FcdError,
    ForbiddenError,
    InputError,
    OvertakenError,
    StoppedFeedsError,
)
from fcd.readers.source import Source, Upload
from fcd_120.lineage.listing import page_by_key
from fcd_console import cookies
from fcd_console.encodings import EncodingChoice, encodings_for
from fcd_console.host import Host
from fcd_console.rendering import render
from fcd_manager.history.lineage import hand_over
from fcd_manager.manager import Manager
from fcd_manager.submissions.web import file_name_of
from fcd_runtime.callers import Caller, Right
from fcd_runtime.outages import OUTAGES
from fcd_runtime.storage.pages import Page, Paging, every
from fcd_runtime.web.errors import status_of
from fcd_runtime.web.requests import entry_number

Item = TypeVar("Item")
P = ParamSpec("P")
Query = Callable[Concatenate[Session, Caller, P], Item]

ROWS_A_PAGE = 50

_NOBODY = Caller("nobody", "", Right.NONE, "person")
_LONGEST_NOTICE, _MOST_FIELDS = 400, 50_000


class PageRequest:
    """A request tells who is asking and what was sent, and has the ways to answer.

    It also holds the parts of the manager that pages use. Templates know it as `request`.
    """

    def __init__(self, http: Request, form: FormData | None = None) -> None:
        self.http, self.query, self.form = http, http.query_params, form or FormData()
        manager: Manager = http.app.state.manager
        self._manager, self.store, self.limits = manager, manager.store, manager.store.limits
        self.logs, self.intake, self.cluster = manager.logs, manager.intake, manager.cluster
        self.host: Host = http.app.state.host
        self.irdi_prefix = self.host.irdi_prefix
        self.caller: Caller = getattr(http.state, "caller", _NOBODY)
        if self.form and self.caller is not _NOBODY:
            self.caller = replace(
                self.caller,
                reason=self.text("reason"),
                as_of=entry_number(self.text("as_of"), "as_of"),
                may_stop=frozenset(self.typed("stop_feed").split()),
            )
        self.as_of = self.caller.as_of or getattr(http.state, "opened_at", None)
        """The page's forms show the installation as it was at this entry of the audit log."""
        self.db = manager.database.used_by(self.caller)
        self.problem: FcdError | None = None
        """The form was refused for this reason."""
        self.field_at_fault: str | None = None
        self.encodings: list[EncodingChoice] = []
        """These encodings are offered for a file that is not Unicode."""
        self.notice = unquote(http.cookies.get(cookies.NOTICE, ""))
        """The notice says what the change before this page did."""
        known = cookies.VISITOR if self.caller is _NOBODY else cookies.SIGN_IN
        self._secret = http.cookies.get(known) or secrets.token_hex(32)
        self.form_token = cookies.form_token(self._secret)

    @property
    def owner(self) -> str:
        """Name the organization whose rules, lists and flows the caller works on."""
        return self.caller.owner()

    @property
    def is_steward(self) -> bool:
        return self.caller.right >= Right.STEWARD

    @property
    def is_admin(self) -> bool:
        return self.caller.right >= Right.ADMIN

    @property
    def stopping(self) -> StoppedFeedsError | None:
        """Give the refusal if the steward may overrule it by stopping some feeds."""
        problem = self.problem
        return problem if isinstance(problem, StoppedFeedsError) and problem.feeds else None

    @property
    def paging(self) -> Paging:
        return self.paging_by()

    def paging_by(self, name: str = "after", limit: int = ROWS_A_PAGE) -> Paging:
        """Read which page of a list is wanted. Each list has its own name in the query."""
        return Paging(self.query.get(name) or None, limit)

    def page_of(self, items: Sequence[Item], limit: int = ROWS_A_PAGE) -> Page[Item]:
        """Cut the wanted page from a list that a query gives whole."""
        by_place = {f"{place:09}": item for place, item in enumerate(items)}
        return page_by_key(self.paging_by(limit=limit), by_place)

    def read(self, query: Query[P, Item], *args: P.args, **kwargs: P.kwargs) -> Item:
        """Run one query for the caller. Several share a session from `db.read()`."""
        with self.db.read() as session:
            return query(session, self.caller, *args, **kwargs)

    def write(self, change: Query[P, Item], *args: P.args, **kwargs: P.kwargs) -> Item:
        """Make one change for the caller, in a transaction of its own."""
        with self.db.write() as session:
            return change(session, self.caller, *args, **kwargs)

    def read_all(self, query: Query[[Paging], Page[Item]]) -> list[Item]:
        """Read every page of a list."""
        return list(every(lambda paging: self.read(query, paging)))

    def here(self, **changes: object) -> str:
        """Give this page's address with some of its query changed. None takes a name out."""
        kept = [pair for pair in self.query.multi_items() if pair[0] not in changes]
        query = urlencode([*kept, *(pair for pair in changes.items() if pair[1] is not None)])
        return quote(self.http.scope["path"]) + (f"?{query}" if query else "")

    def asked(self, name: str) -> str | None:
        """Give a value of the query without its outer spaces, or None if nothing is left."""
        return self.query.get(name, "").strip() or None

    def typed(self, name: str) -> str:
        """Give a field as it was typed, but for the line ends, which browsers change."""
        value = self.form.get(name)
        return value.replace("\r\n", "\n") if isinstance(value, str) else ""

    def text(self, name: str) -> str | None:
        """Give a field without its outer spaces, or None if nothing is left."""
        return self.typed(name).strip() or None

    def required(self, name: str) -> str:
        with self.about(name):
            if (text := self.text(name)) is None:
                raise InputError(f"fill in '{name.replace('_', ' ')}'")
            return text

    def texts(self, name: str) -> list[str]:
        return [value for value in self.form.getlist(name) if isinstance(value, str)]

    def is_ticked(self, name: str) -> bool:
        return name in self.form

    def file(self, name: str, limit: str = "body_bytes") -> Source:
        sent = self.form.get(name)
        with self.about(name):
            if not isinstance(sent, UploadFile) or not sent.filename:
                raise InputError("choose a file")
            upload = Upload(file_name_of(sent.filename), self.limits, limit)
            sent.file.seek(0)
            while chunk := sent.file.read(2**20):
                upload.write(chunk)
            return upload.finish()

    def catch_up_lineage(self) -> None:
        """Tell lineage of the messages that have ended. That is FCD's work, not the caller's."""
        hand_over(self._manager.database, self.store, self._manager.lineage)

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """A refusal ends the block, and the page that follows shows it with what was typed."""
        try:
            yield
        except OUTAGES:
            raise
        except OvertakenError as refusal:
            self.problem, self.as_of = refusal, refusal.as_of
            self.form = _with_their_changes(self.form, refusal.fields)
        except FcdError as refusal:
            self.problem = refusal
        except ValidationError as invalid:
            fault = invalid.errors()[0]
            self.field_at_fault = str(fault["loc"][-1]) if fault["loc"] else None
            self.problem = InputError(f"'{self.field_at_fault}': {fault['msg'].lower()}")

    @contextmanager
    def about(self, field: str) -> Iterator[None]:
        """A refusal in this block is that field's fault, and is shown beside it."""
        try:
            yield
        except FcdError:
            self.field_at_fault = field
            raise

    @contextmanager
    def reading(self, sources: Collection[Source], *, is_sensitive: bool = False) -> Iterator[None]:
        """If the block refuses these files for their encoding, the page offers others."""
        try:
            yield
        except EncodingError:
            self.encodings = list(encodings_for(sources, is_sensitive=is_sensitive))
            raise

    def page(self, template: str, /, *, status: int | None = None, **values: Any) -> Response:
        status = status or (status_of(self.problem) if self.problem else 200)
        response = HTMLResponse(render(template, request=self, **values), status)
        if cookies.NOTICE in self.http.cookies:
            cookies.drop_cookie(response, cookies.NOTICE)
        if self.caller is _NOBODY:
            cookies.set_cookie(self.http, response, cookies.VISITOR, self._secret)
        return response

    def redirect(self, address: str, notice: str = "") -> Response:
        response: Response = RedirectResponse(address, 303)
        if "hx-request" in self.http.headers:
            response = Response(status_code=204, headers={"hx-redirect": address})
        if notice:
            short = notice if len(notice) < _LONGEST_NOTICE else f"{notice[:_LONGEST_NOTICE]}…"
            cookies.set_cookie(self.http, response, cookies.NOTICE, quote(short, safe=""))
        return response

    def download(self, content: bytes, name: str) -> Response:
        disposition = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
        headers = {"content-disposition": disposition}
        return Response(content, media_type="application/octet-stream", headers=headers)


def _with_their_changes(form: FormData, changes: Mapping[str, tuple[object, object]]) -> FormData:
    """Give the fields that were left alone their new values, so that saving again keeps those."""
    fields = form.multi_items()
    for name, (old, new) in changes.items():
        others = [pair for pair in fields if pair[0] != name]
        if isinstance(new, bool):
            if (name in form) == old:
                fields = [*others, (name, "on")] if new else others
        elif isinstance(sent := form.get(name), str):
            before, after = _as_field(old), _as_field(new)
            if before is not None and after is not None and sent.split() == before.split():
                fields = [*others, (name, after)]
        elif isinstance(old, dict) and isinstance(new, dict):
            inner = {key: (old.get(key), new.get(key)) for key in old | new}
            fields = _with_their_changes(FormData(fields), inner).multi_items()
    return FormData(fields)


def _as_field(value: object) -> str | None:
    if isinstance(value, list):
        return "\n".join(value) if all(isinstance(each, str) for each in value) else None
    return "" if value is None else "tab" if value == "\t" else str(value)


def as_sent_back(shown: str) -> str:
    """Tell what `typed` gives for a field that was left alone: browsers change some characters."""
    return re.sub(r"\r\n?", "\n", shown).replace("\0", "\ufffd")


async def page_request(http: Request) -> AsyncIterator[PageRequest]:
    """Make the request that every page depends on, and refuse a form that another site made."""
    if http.method in ("GET", "HEAD"):
        yield PageRequest(http)
        return
    largest = http.app.state.manager.store.limits.body_bytes
    async with http.form(max_fields=_MOST_FIELDS, max_part_size=largest) as form:
        request = PageRequest(http, form)
        sent = http.headers.get("x-form-token") or request.typed("form_token")
        is_foreign = http.headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if is_foreign or not hmac.compare_digest(sent.encode(), request.form_token.encode()):
            raise ForbiddenError("this form is out of date, or another site's; load it again")
        http.state.page_request = request
        yield request


Anyone = Annotated[PageRequest, Depends(page_request)]


def _with(right: Right) -> Any:
    async def checked(request: Anyone) -> PageRequest:
        request.caller.require(right)
        return request

    return Depends(checked)


Viewer = Annotated[PageRequest, _with(Right.VIEWER)]
Steward = Annotated[PageRequest, _with(Right.STEWARD)]
Admin = Annotated[PageRequest, _with(Right.ADMIN)]
