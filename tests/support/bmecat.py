"""BMEcat documents with a few products."""


def catalogue(transaction, *products):
    header = (
        "<HEADER><CATALOG><LANGUAGE>eng</LANGUAGE><CATALOG_ID>C</CATALOG_ID></CATALOG></HEADER>"
    )
    body = f"<{transaction}>{''.join(products)}</{transaction}>"
    return (
        f'<BMECAT version="2005" xmlns="http://www.bmecat.org/bmecat/2005">{header}{body}</BMECAT>'
    )


def product(pid, mode, text=None, price=None):
    details = f"<PRODUCT_DETAILS><DESCRIPTION_SHORT>{text}</DESCRIPTION_SHORT></PRODUCT_DETAILS>"
    amount = f"<PRODUCT_PRICE><PRICE_AMOUNT>{price}</PRICE_AMOUNT></PRODUCT_PRICE>"
    prices = f"<PRODUCT_PRICE_DETAILS>{amount}</PRODUCT_PRICE_DETAILS>"
    parts = (details if text else "") + (prices if price else "")
    return f'<PRODUCT mode="{mode}"><SUPPLIER_PID>{pid}</SUPPLIER_PID>{parts}</PRODUCT>'
