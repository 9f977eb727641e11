"""Pieces that several patterns share."""

import re

# A number that is not the tail or head of a longer one, a decimal, a path or a name.
START = r"(?<![\w$€£])(?<!\d[.,/-])(?<![a-z_][/-])"
_UNITS = "bytes|bits|rows|records|users|tokens|items|times|ms|ns|hz|won|yen|euros?|dollars"
END = rf"(?![\w%]|[.,/-]\d| (?:{_UNITS})\b)"

# What comes before a made-up value in a manual: a word that says so, a prompt, a flag or a call.
IN_EXAMPLE = re.compile(
    r"(?:\b(?:e\.g|example(?!\.[a-z])|for instance|such as|usage|sample|placeholder|curl)\b|>>> |```"
    r"|\s--?[a-z]|\w\((?:\w+=)?[\"'{])[^\n]*\n{0,2}[^\n]*$"
)

# Words that introduce a long number which identifies no person.
OTHER_NUMBERS = """
    order, invoice, tracking, ticket, isbn, issn, doi, serial, imei, sku, ean, upc, gtin, barcode, part,
    model, build, version, commit, id, ids, ref, reference, timestamp, epoch, seed, run, job, trace, batch,
    lot, shipment, parcel, booking, confirmation, case, po, patent, hash, checksum, bytes, count, offset,
    format, pedido, factura, *bestell*, rechnung*, sendung*, commande, facture, colis, 주문, 송장, 注文,
    伝票, 追跡, 订单, заказ*, ordine, encomenda
"""
