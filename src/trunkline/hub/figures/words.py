"""The words around numbers in English, German, French, Spanish, Japanese and Chinese."""

# ruff: noqa: RUF001

import re
from collections.abc import Iterable
from itertools import groupby
from typing import TypeVar

T = TypeVar("T")


def _by_word(groups: dict[T, str]) -> dict[str, T]:
    return {word.replace("_", " "): key for key, words in groups.items() for word in words.split()}


def _counting(words: str, first: int, step: int = 1) -> dict[str, int]:
    return {word: first + at * step for at, word in enumerate(words.split()) if word != "-"}


def any_of(words: Iterable[str]) -> str:
    """Make a pattern that prefers the longest word. Words that start alike share a branch, for speed."""
    branches = []
    for first, alike in groupby(sorted(set(words), reverse=True), key=lambda word: word[:1]):
        rests = [word[1:] for word in alike]
        branches.append(re.escape(first) + (any_of(rests) if len(rests) > 1 else re.escape(rests[0])))
    return f"(?:{'|'.join(branches)})"


SCALES: dict[str, float] = _by_word(
    {
        0.01: "cent cents centimes céntimos centavos ct ¢ bps basis_points",
        1e2: "hundred hundert",
        1e3: "k thousand thousands grand tsd tausend mille millier milliers mil 千",
        1e4: "万 萬",
        1e5: "lakh lakhs",
        1e6: "m mm mn mln mio mill million millions millionen millón millon millones 百万",
        1e7: "crore crores 千万",
        1e8: "億 亿",
        1e9: "b bn billion mrd md mds mia milliarde milliarden milliard milliards mil_millones millardos",
        1e12: "t tn trillion billionen billions billón billones bio 兆 万亿",
    }
)
# Without a currency, these may be metres, millimetres, bytes or tonnes.
DOUBTFUL_SCALES = {"m", "mm", "B", "b", "T", "t", "K"}

CURRENCIES = _by_word(
    {
        "$": "$ us$ ca$ c$ au$ a$ mx$ $us usd cad aud mxn dollar dollars us-dollar us_dollars dólar dólares "
        "pesos ドル 米ドル 美元",
        "€": "€ eur euro euros ユーロ 欧元",
        "£": "£ gbp ポンド 英镑",
        "¥": "¥ jpy cny rmb yen yuan 円 元 日元",
        "₹": "₹ inr rs rs. rupees",
        "CHF": "chf franken francs",
    }
)
MONEY = set(CURRENCIES.values())
# A figure may be given in another unit of its group, each of which is worth so many of the first.
MEASURES = (
    {"ms": 1, "second": 1e3, "minute": 6e4, "hour": 3.6e6},
    {"mm": 1, "cm": 10, "m": 1e3, "km": 1e6},
    {"mg": 1, "g": 1e3, "kg": 1e6, "t": 1e9},
    {"ml": 1, "litre": 1e3},
    {"kB": 1, "MB": 1e3, "GB": 1e6, "TB": 1e9},
    {"kW": 1, "MW": 1e3, "GW": 1e6},
    {"kWh": 1, "MWh": 1e3, "GWh": 1e6},
)
UNITS = CURRENCIES | _by_word(
    {
        "%": "% ٪ percent per_cent pct pp percentage prozent prozentpunkt prozentpunkte prozentpunkten "
        "pour_cent por_ciento puntos_porcentuales パーセント 个百分点",
        "ms": "ms millisecond milliseconds millisekunden millisecondes milisegundos ミリ秒 毫秒",
        "second": "s sec secs second seconds sekunden secondes segundos 秒",
        "minute": "min mins minute minutes minuten minuto minutos 分間 分钟",
        "hour": "h hr hrs hour hours std stunde stunden heure heures hora horas 時間 小时 个小时",
        "day": "day days business_days working_days tag tage tagen werktage werktagen jour jours día días "
        "日間 営業日 天 个工作日",
        "week": "week weeks woche wochen semaine semaines semana semanas 週間 周",
        "month": "month months monat monate monaten mois mes meses か月 ヶ月 カ月 个月",
        "year": "year years jahr jahre jahren ans año años 年間",
        "mg": "mg milligrams",
        "g": "g gram grams gramm grammes gramos",
        "kg": "kg kilo kilos kilogram kilograms kilogramm kilogrammes kilogramos 公斤",
        "t": "ton tons tonne tonnes tonnen toneladas トン 吨",
        "ml": "ml millilitres milliliters",
        "litre": "litre litres liter liters litros",
        "kB": "kb kilobytes",
        "MB": "mb megabytes",
        "GB": "gb gigabytes",
        "TB": "tb terabytes",
        "kW": "kw kilowatts",
        "MW": "mw megawatts",
        "GW": "gw gigawatts",
        "kWh": "kwh kilowatt-hours kilowatt_hours kilowattstunden",
        "MWh": "mwh megawatt-hours megawatt_hours megawattstunden",
        "GWh": "gwh gigawatt-hours gigawatt_hours gigawattstunden",
        "mm": "millimetres millimeters",
        "cm": "cm centimetres centimeters zentimeter centimètres centímetros",
        "m": "metre metres meter meters mètres metros",
        "lb": "lb lbs",
        "km": "km kilometer kilometers kilometres kilomètres kilómetros 公里",
        "mile": "mi mile miles meilen millas",
        "°C": "°c ℃",
        "°F": "°f ℉",
    }
)

# "Once" and "seize" are left out, since they are English words too.
NUMBER_WORDS = (
    _counting("zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen", 0)
    | _counting("fifteen sixteen seventeen eighteen nineteen", 15)
    | _counting("twenty thirty forty fifty sixty seventy eighty ninety", 20, 10)
    | _counting("zwei drei vier fünf sechs sieben acht neun zehn elf zwölf dreizehn vierzehn fünfzehn", 2)
    | _counting("zwanzig dreißig vierzig fünfzig sechzig siebzig achtzig neunzig", 20, 10)
    | _counting("deux trois quatre cinq - sept huit neuf dix onze douze treize quatorze quinze", 2)
    | _counting("vingt trente quarante cinquante soixante", 20, 10)
    | _counting("dos tres cuatro cinco seis siete ocho nueve diez - doce trece catorce quince", 2)
    | _counting("veinte treinta cuarenta cincuenta sesenta setenta ochenta noventa", 20, 10)
    | _by_word({12: "a_dozen", 24: "two_dozen", 100: "a_hundred", 1000: "a_thousand", 10**9: "a_billion"})
    | _by_word({500_000: "half_a_million halbe_million demi-million medio_millón"})
    | _by_word({10**6: "a_million eine_million un_million un_millón"})
)
# These may be a manner of speaking, or mean something else in another language.
DOUBTFUL_WORDS = {"zero", "sept", "elf", "neuf", "acht"}
HAN_DIGITS = _counting("零 一 二 三 四 五 六 七 八 九", 0) | {"〇": 0, "两": 2}
HAN_POWERS = _counting("十 百", 10, 90) | {"千": 1000}
HAN_MYRIADS = {"万": 10**4, "萬": 10**4, "億": 10**8, "亿": 10**8, "兆": 10**12}

ABOUT = (
    r"[~≈∼]|about|around|roughly|approx\w*|some|close to|near|circa|ca|etwa|rund|ungefähr|um die|"
    r"environ|autour de|quelque|aproximadamente|aprox|alrededor del?|cerca del?|un[oa]s|en torno al?|"
    r"約|およそ|约为?|約為"
)
ABOVE = r">|over|above|more than|at least|upwards of|über|mehr als|gut|plus de|más del?|超过了?|逾"
BELOW = r"<|under|below|nearly|almost|less than|shy of|knapp|fast|unter|près de|presque|moins de|casi|"
BELOW += r"menos del?|ほぼ|近|不到"
ABOUT_AFTER = r"前後|程度|ほど|くらい|左右|上下|-?ish|or so"
ABOVE_AFTER = r"\+|以上|超|強|多|余"
BELOW_AFTER = r"弱|近く|未満"

# A word after a number may say what it counts, but none of these does.
LINKING = r"per|an?|and|or|to|for|in|on|at|of|each|with|from|vs|is|plus|total|pro|und|für|par|et|pour|por|y"
PIECES = (
    r"units|items|pieces|orders|customers|users|people|views|visits|clicks|tickets|more|"
    r"stück|unités|unidades"
)
_COMMON = """the and for are was were with that this has have had from its your you our per about around
roughly nearly over der die das und mit von ist sind les des est pour los las del con por"""
COMMON_STEMS = {word[:4] for word in _COMMON.split()}
RANGE = r"[-–—~〜]|to|and|bis|und|à|et|a|y|al|から|至|到"

MONTHS = (
    r"jan(?:uary?|v(?:ier)?)?|feb(?:ruary?|rero)?|f[ée]v(?:r(?:ier)?)?|mar(?:ch|s|zo)?|mär(?:z)?|apr(?:il)?|"
    r"avr(?:il)?|abr(?:il)?|ma[yi]o?|jun(?:e|i|io)?|juin|jul(?:y|i|io)?|juil(?:let)?|aug(?:ust)?|août|"
    r"ago(?:sto)|sep(?:t(?:ember|embre|iembre)?)?|o[ck]t(?:ober|obre|ubre)?|nov(?:ember|embre|iembre)?|"
    r"de[cz](?:ember)?|déc(?:embre)?|dic(?:iembre)?|enero"
)
# A number after one of these names a thing, and counts nothing.
NAMING = (
    r"no\.|nr\.?|n[°º]|id\"?:?|sku|isbn|ext\.?|extension|durchwahl|version|versión|step|schritt|étape|paso|"
    r"option|opción|page|seite|página|room|raum|gate|aisle|section|chapter|message|kw|zip|plz|http|"
    r"ending(?: in)?|バージョン|版本|番号|编号|单号|内線|分机"
)
# After one of these, only a long number does.
NUMBERED = r"order|ticket|invoice|build|issue|flight|bestellung|auftrag|rechnung|commande|facture|pedido|"
NUMBERED += r"factura|注文|订单"
