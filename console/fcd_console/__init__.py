"""The console serves the stewards' web pages, under `/console`.

A page is a function in `pages/` that takes a `PageRequest`, calls the owners' queries, and renders
a template that extends `layout.html`, or the `frame.html` of its folder. Every page has the macros
`parts`, `forms` and `icon`. A new module there is found by itself; `navigation.py` has the menu.

Pages work as plain links and forms. A form posts to a function that makes its change inside
`request.attempt()` and redirects; if that is refused, it shows the form's page again, where the
macros put back what was typed. htmx refreshes a part of a page, mostly by selecting it from the
whole page's reply. The content security policy allows no inline script or style.

`guard.py` lets nobody in who has not signed in, and `page_requests.py` takes no form without its
token.

This package is internal: any release may change its names.
"""
