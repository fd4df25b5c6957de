"""The routes under `/v1/flows`. Each works on the network of the caller's organization."""

from fcd_120.flows.routes import discovery, editing, files, questions

ROUTERS = (editing.router, questions.router, discovery.router, files.router)
