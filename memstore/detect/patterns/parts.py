"""Pieces that several patterns share."""

# A number that is not the tail or head of a longer one, a decimal, a path or a name.
START = r"(?<![\w$€£])(?<!\d[.,/-])(?<![a-z][/-])"
_UNITS = "bytes|bits|rows|records|users|tokens|items|times|ms|ns|hz|won|yen|euros?|dollars"
END = rf"(?![\w%]|[.,/-]\d| (?:{_UNITS})\b)"

# Words that introduce a long number which identifies no person.
OTHER_NUMBERS = """
    order, invoice, tracking, ticket, isbn, issn, doi, serial, imei, sku, ean, upc, gtin, barcode, part,
    model, build, version, commit, id, ids, ref, reference, timestamp, epoch, seed, run, job, trace, batch,
    lot, shipment, parcel, booking, confirmation, case, po, patent, hash, checksum, bytes, count, offset,
    format, pedido, factura, *bestell*, rechnung*, sendung*, commande, facture, colis, 주문, 송장, 注文,
    伝票, 追跡
"""
