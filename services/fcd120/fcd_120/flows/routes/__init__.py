"""The routes under `/v1/flows`. Each works on the network of the caller's organization."""

from fcd_120.flows.routes import editing, files, questions

ROUTERS = (editing.router, questions.router, files.router)
