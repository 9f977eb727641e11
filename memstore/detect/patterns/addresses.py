"""Street addresses. One counts as a home unless the words before it name a business or public place."""

import re
from functools import partial

from memstore.detect.common_words import is_common_word
from memstore.detect.keywords import listed
from memstore.detect.pattern import NUMBER_AND_NAME, POSTCODE, Pattern
from memstore.detect.patterns.parts import IN_EXAMPLE
from memstore.values.normalise import fold

_HOME = """
    home, lives, live, living, lived, resides, residence, residing, my address, his address, her address,
    their address, user's address, house, apartment, flat, vive, vivo, domicilio, casa, wohn*,
    privatadresse, habite, domicile, 집, 자택, 거주, 살고, 自宅, 住ん, 在住, mora, moro, живёт, живет, живу,
    住在
"""
PUBLIC_PLACES = """
    office*, hq, headquarters, headquartered, warehouse, store, shop, restaurant, cafe, bakery, bar, pub,
    hotel, museum, library, gallery, theat*, cinema, venue, station, gym, studio, branch, campus, centre,
    center, hall, factory, depot, embassy, plant, clinic, school, rathaus, market, meet*, conference,
    workshop, oficina, tienda, restaurante, museo, *büro, laden, filiale, bureau*, musée, magasin, siège,
    사무실, 본사, 매장, 식당, 카페, オフィス, 本社, 店, 会場, escritório, loja, офис*, магазин*, 公司, 餐厅,
    办公
"""

_address = partial(
    Pattern,
    sensitivity="pii",
    cased=True,
    cues=_HOME,
    unless=PUBLIC_PLACES,
    alone=0.7,
    is_example=lambda before, value: value.startswith(("123 ", "1234 ")) and IN_EXAMPLE.search(before),
)

STREET_WORDS = """
    street, st, avenue, ave, road, rd, lane, ln, drive, dr, boulevard, blvd, court, ct, place, pl, terrace,
    way, close, crescent, circle, square, parkway, pkwy, highway, hwy, trail, row, gardens, grove, mews,
    walk, hill, alley, parade, quay, rise, yard, ridge, heights, plaza, wharf
"""
# The US Postal Service's other street types. They end many titles too, so they need more evidence.
_RARER_STREET_WORDS = """
    broadway, bend, branch, bridge, brook, burg, bypass, camp, canyon, cape, causeway, center, cliff, club,
    common, corner, course, cove, creek, crest, crossing, crossroad, curve, dale, dam, divide, estate,
    expressway, extension, fall, ferry, field, flat, ford, forest, forge, fork, fort, freeway, garden,
    gateway, glen, green, harbor, haven, hollow, inlet, island, isle, junction, key, knoll, lake, land,
    landing, light, loaf, lock, lodge, loop, mall, manor, meadow, mill, mission, motorway, mount, mountain,
    neck, orchard, oval, overpass, park, pass, passage, path, pike, pine, plain, point, port, prairie,
    radial, ramp, ranch, rapid, rest, river, route, run, shoal, shore, skyway, spring, spur, station,
    stream, summit, throughway, trace, track, trafficway, tunnel, turnpike, underpass, union, valley,
    viaduct, view, village, ville, vista, wall, well
"""
_BEFORE_NAME = """
    rue, avenue, boulevard, bd, allée, chemin, impasse, quai, place, route, calle, c/, avenida, avda, av,
    paseo, plaza, carrera, carrer, camino, via, viale, piazza, corso, rua, travessa, ul, ulica, alameda,
    estrada, praça, largo, strada, vicolo, rambla, ronda, cours, passeig
"""
_SUFFIXES = """
    straße, strasse, str, weg, gasse, platz, allee, damm, ufer, straat, laan, gracht, plein, kade, gatan,
    vägen, gade, vej, veien, gata, katu, tie, utca
"""


def _either(words: str) -> str:
    return "(?i:" + "|".join(listed(words.replace("é", "e").replace("ä", "a"))) + ")"


_NAME = r"[A-Z][A-Za-zß'-]{1,24}"
_HOUSE = r"(?<![\w$€£.:/-])\d{1,5}[A-Za-z]?(?:[/-]\d{1,4})?"
_NUMBER = r"\d{1,4}(?: ?[A-Za-z]\b(?! [a-z]))?(?:[/-]\d{1,4})?(?![\w%]|[.:]\d)"
_UNIT = r"(?i:apt|apartment|unit|suite|ste|flat|floor|piso|app?t)\.? ?#?\d{1,5}[A-Za-z]?\b|#\d{1,5}[A-Za-z]?"
_LETTERED_POSTCODE = r"[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}\b|[A-Z]\d[A-Z] ?\d[A-Z]\d\b"
_POSTCODE = rf"{_LETTERED_POSTCODE}|\d{{4,6}}(?:-\d{{3,4}})?\b"
_YEAR = r"(?:19|20)\d\d\b"
_STREET = rf"{_NAME}\.?(?: (?:{_NAME}|d[aeiou]l?s?|l[ae]s?|van|der|[a-z]{{1,3}}(?=\.))\.?){{0,3}}"
# Whatever follows the street and belongs to it: a flat, a town, a region, a postcode.
_REST = (
    rf"(?:\.?,?\s{{1,3}}(?:{_UNIT})|,? (?:{_POSTCODE})(?: {_NAME}){{0,2}}|, \d\.?o ?[A-Z]\b"
    rf"|, {_NAME}(?: {_NAME}\b){{0,2}}| [NS][EW]\b){{0,6}}"
)
_DISK = re.compile(r"(?:Google|Hard|Flash|Shared|Team|Test|Disk|Food|Blood) Drive")
_PARTICLE = r"(?:(?:de|du|des|del|della|dei|la|las|los|le|das?|dos?|di) |[dl]')"


def _names_a_place(value: str) -> bool:
    """Not `Section 4, 12000 Words`. A state's code or a flat's abbreviation is no everyday word."""
    return not all(map(is_common_word, re.findall("[A-Za-z]+", value)))


PATTERNS = (
    _address(
        id="street-address",
        regex=rf"(?:(?:{_UNIT}),? )?{_HOUSE},? (?:(?:{_NAME}|[NSEW]|St|\d{{1,3}}(?:st|nd|rd|th))\.? ){{1,4}}"
        rf"(?=[A-Z]|street|road|ave|lane){_either(STREET_WORDS)}\b{_REST}",
        keywords=STREET_WORDS,
        accept=lambda value: not _DISK.search(value),
        hits=(
            "She lives at ⟦14 Alder Close, Leeds LS6 2QT⟧.",
            "Ana: ⟦5 Station Road⟧",
            "⟦Flat 2, 903 W Elm Ave, Mesa, AZ 85210⟧",
        ),
        misses=(
            "The office is at 14 Alder Road",
            "a 5 minute walk",
            "2 Google Drive links",
            "Take 3 steps down the road",
        ),
    ),
    _address(
        id="lower-case-address",
        regex=rf"{_HOUSE} (?!min|hour|mile|km|block|year|day)(?:(?!the |a |on |of )[a-z]{{3,20}} ){{1,2}}"
        r"(?:street|st|avenue|ave|road|rd|lane|ln|drive|blvd|court|terrace|crescent|close)\b"
        rf"(?:,? (?:{_UNIT}))?",
        cased=False,
        cues=_HOME + ", address, ship to, deliver to",
        alone=0.0,
        hits=("i live at ⟦14 alder road apt 3⟧",),
        misses=("I live a 10 minute drive away",),
    ),
    _address(
        id="romance-address",
        regex=rf"(?:{_HOUSE}(?: bis| ter)?,? {_either(_BEFORE_NAME)}(?<!via)\.? {_PARTICLE}{{0,2}}{_NAME}"
        rf"(?: {_PARTICLE}{{0,2}}{_NAME}){{0,3}}"
        rf"|\b(?!via|route|place|Route){_either(_BEFORE_NAME)}\.? (?:{_PARTICLE}{{0,2}}{_NAME},? ){{1,4}}"
        rf"(?:(?:no|numero)\.? ?)?{_NUMBER}){_REST}",
        keywords=_BEFORE_NAME,
        hits=("J'habite au ⟦16 rue des Lilas, 37000 Tours⟧", "Vivo en la ⟦calle del Olmo 27, 3.º B⟧"),
        misses=("Deploy via Helm 3", "Le musée est au 16 rue des Lilas"),
    ),
    _address(
        id="germanic-address",
        regex=rf"\b(?:[A-Z][A-Za-zß-]{{2,32}}{_either(_SUFFIXES)}(?<![^ne]tie)|{_NAME} (?:Straße|Strasse"
        rf"|Str|Weg|Allee|Platz))\.? {_NUMBER}{_REST}",
        keywords=", ".join(f"*{suffix}" for suffix in listed(_SUFFIXES)),
        hits=("Sie wohnt in der ⟦Lindenstraße 42, 79098 Freiburg⟧", "⟦Prinsengracht 418-3⟧"),
        misses=("Das Büro ist in der Lindenstraße 42", "Katie 42"),
    ),
    _address(
        id="stated-address",
        # Any country's street, when the words before it say that it is an address.
        regex=r"\b(?i:(?<!mail )(?<!ip )(?<!s to )address(?:es)?(?: is| are|:| to| with)"
        r"|(?:lives?|living|resides?) (?:at|on)|adresse(?: ist| est|:)"
        r"|direccion(?: es|:)|adres(?: is|:)|endereco(?: e|:)|indirizzo(?: e|:))"
        rf"\s{{1,4}}(?P<value>(?![^\n]{{1,24}}\d:)"
        rf"(?:{_HOUSE},? (?:{_NAME}\.? ){{0,3}}{_NAME}(?: {_NUMBER})?|(?:{_NAME}\.? "
        rf"(?:[a-z]{{1,8}}\.? )?){{1,4}}{_NUMBER}){_REST})",
        keywords="address*, live, lives, living, reside*, adresse, dirección, adres, endereço, indirizzo",
        alone=0.65,
        cues="",
        hits=("Her address is ⟦2210 Larkspur, Boulder⟧", "I live at ⟦Kossuth Lajos u. 14⟧"),
        misses=("The address is 10.0.0.7", "The office address is 2210 Larkspur"),
    ),
    _address(
        id="postal-address",
        # Any country's street, when a flat or a postcode follows it.
        regex=rf"(?:{_HOUSE},? (?:{_STREET} {_NUMBER}(?: {_STREET})?|{_STREET})"
        rf"|\b(?!Box|PO |P\.O){_STREET},? (?!{_YEAR}){_NUMBER}(?: {_STREET})?)"
        rf"(?=\.?,?\s{{1,3}}(?i:apt|apartment|suite|flat)\b\.? ?#?\d"
        rf"|,\s(?!{_YEAR})\d{{4,5}}(?:-\d{{3}}| ?[A-Z]{{2}})? {_NAME}"
        rf"|,?\s{_NAME}(?: {_NAME}){{0,2}},? "
        rf"(?:[A-Z]{{2,3}},? \d{{4,5}}\b|{_LETTERED_POSTCODE})){_REST}",
        keywords=POSTCODE,
        cues=_HOME + ", apt, suite",
        accept=_names_a_place,
        hits=(
            "Send it to ⟦Am Kreuzberg 7, 53115 Bonn⟧.",
            "⟦88 Larkspur, Boulder, CO 80302⟧",
            "⟦Kossuth Lajos u. 14 Apt. 3⟧",
        ),
        misses=(
            "Chapter 3, 1984 Edition",
            "Section 4, 12000 Words",
            "Python 3 Test Suite 4",
            "The office is at Am Kreuzberg 7, 53115 Bonn",
        ),
    ),
    _address(
        id="numbered-address",
        regex=rf"\b(?i:at|to|on|near|address(?: is|:)?) (?P<value>\d{{2,5}} (?:{_NAME} ){{0,2}}"
        rf"(?:(?<!\d )|(?=Broadway))(?=[A-Z])"
        rf"(?:{_either(STREET_WORDS)}|{_either(_RARER_STREET_WORDS)})s?\b(?! [A-Z][a-z]){_REST})",
        keywords=NUMBER_AND_NAME,
        alone=0.65,
        accept=lambda value: not _DISK.search(value),
        hits=("The parcel goes to ⟦4410 Heron Landing⟧.", "Ana is at ⟦52 Broadway⟧"),
        misses=("Read 12 Key Points", "The cafe is at 4410 Heron Landing", "It grew to 40 Points"),
    ),
    _address(
        id="post-box",
        regex=rf"\b(?i:p\.? ?o\.? box|postfach|apartado) \d{{1,6}}\b{_REST}",
        keywords="box, postfach, apartado",
        hits=("⟦PO Box 4417, Reno, NV 89501⟧",),
        misses=("Tick box 4",),
    ),
    _address(
        id="military-address",
        regex=r"\b(?:(?:psc|unit|cmr) \d{1,5},? box \d{1,5}|us(?:s|ns|nv|cgc) [a-z]{2,24}),?\s{1,3}"
        r"[adf]po,? a[aep],? \d{5}\b",
        cased=False,
        keywords="apo, dpo, fpo",
        alone=0.9,
        hits=("⟦PSC 802, Box 74\nAPO AE 09499⟧",),
        misses=("We ship to APO addresses in 14 days",),
    ),
    _address(
        id="russian-address",
        regex="(?<![a-zа-я])"
        + fold("(?:ул|улица|проспект|пр-т|пер|переулок|бульвар|шоссе)")
        + r"[. ] ?(?:[a-zа-яё-]{2,24},? ){1,3}"
        + fold("(?:(?:д|дом)[. ] ?)?[0-9]{1,4}(?:,? (?:корп|к|стр|кв|квартира)[. ] ?[0-9]{1,4}){0,2}"),
        cased=False,
        keywords="ул., улица, проспект, пр-т, пер., переулок, бульвар, шоссе",
        hits=("Она живёт на ⟦ул. Ленина, д. 5, кв. 12⟧",),
        misses=("Офис: ул. Ленина, д. 5", "На улице было 25 градусов"),
    ),
    _address(
        id="chinese-address",
        regex=r"(?:(?![在是到址于住])[一-鿿]){2,24}+(?<=[路街道巷弄])\d{1,5}[号號弄]"
        r"(?:院?\d{1,4}(?:号楼|[号號栋幢楼樓室]|单元)){0,4}",
        keywords="号, 號, 弄",
        hits=("他住在⟦北京市朝阳区建国路88号3单元502室⟧",),
        misses=("公司在北京市朝阳区建国路88号", "乘坐地铁2号线"),
    ),
    _address(
        id="korean-address",
        regex=r"(?<![가-힣])(?:(?:[가-힣]{2,6} )?"
        r"(?:[가-힣]{1,6}[시도구군읍면] ){1,4}[가-힣\d]{1,12}[로길동] ?(?:\d{1,4}번?길 ?)?"
        r"\d{1,4}(?:-\d{1,4})?(?:,? (?:[가-힣]{2,12} )?(?:\d{1,4}동 ?)?\d{1,4}호)?"
        r"|[가-힣]{2,12} ?\d{1,4}동 ?\d{1,4}호)",
        keywords="로, 길, 동",
        hits=("주소: ⟦서울시 마포구 성산로 128, 302동 1104호⟧",),
        misses=("회의는 3층 302호에서 합니다",),
    ),
    _address(
        id="japanese-address",
        regex=r"(?:〒 ?\d{3}-\d{4} ?)?(?<![一-鿿])[一-鿿]{1,12}[市区町村][一-鿿ァ-ヶーの]{0,12}"
        r"(?:\d{1,3}|[一二三四五六七八九])(?:丁目|番地?|-)\d{1,4}(?:(?:番地?|-)\d{1,4}){0,2}号?"
        r"(?:[、 ]?[一-鿿ァ-ヶー]{0,12}\d{1,4}号室?)?",
        keywords="市, 区, 町, 村",
        hits=("自宅は⟦東京都世田谷区桜丘3丁目14-8⟧です",),
        misses=("本社は東京都港区芝浦3-4-1です",),
    ),
)
