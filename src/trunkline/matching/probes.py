# ruff: noqa: RUF001
"""Finding out whether an embedding model knows any language besides English."""

from trunkline.matching.encoder import Encoder

LEAD = 0.2

# A question, the same in other words, and another question in nearly the same words.
PROBES = (
    ("Wie viel kostet das Auto?", "Welchen Preis hat der Wagen?", "Wie viel wiegt das Kind?"),
    ("Combien coûte la voiture ?", "Quel est le prix du véhicule ?", "Combien pèse la fille ?"),
    ("¿Cuánto cuesta el coche?", "¿Qué precio tiene este vehículo?", "¿Cuánto pesa el niño?"),
    ("Сколько стоит эта машина?", "Какова цена автомобиля?", "Сколько весит эта девочка?"),
    ("这辆车多少钱？", "汽车的价格是什么？", "这只猫多少岁？"),
    ("この車はいくらですか", "自動車の値段を教えて", "この子はいくつですか"),
)


def is_multilingual(encoder: Encoder) -> bool:
    """A model that does not know a language goes by its spelling, and so prefers the wrong question."""
    for texts in PROBES:
        asked, same, other = (encoder.encode(text).vector for text in texts)
        if asked @ same > asked @ other + LEAD:
            return True
    return False
