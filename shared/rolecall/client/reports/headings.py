"""A report's headings, in the language of its goal."""

import re

_ENGLISH = "Not verified, Sources, Changes, Tests, Candidates, Review, Notes, Cost"
_KANA = r"[\u3040-\u30ff]"
_LANGUAGES = {
    # A pattern for the language's script or its commonest words, and its headings.
    r"\b(the|of|and|what|which|how|is|are|for|to|in|with|from|a)\b": _ENGLISH,
    r"[\u4e00-\u9fff]{1,2}": "未经核实, 来源, 改动, 测试, 候选方案, 评审, 备注, 费用",
    _KANA: "未検証, 出典, 変更, テスト, 候補, レビュー, 備考, 費用",
    r"[\uac00-\ud7af]{1,2}": "미확인, 출처, 변경 사항, 테스트, 후보, 검토, 참고, 비용",
    r"\b[а-яё]+\b": "Не проверено, Источники, Изменения, Тесты, Варианты, Рецензия, Примечания, Стоимость",
    r"\b(der|die|das|den|und|wie|ist|sind|für|mit|von|eine?n?|welche[rs]?|im|viele)\b": (
        "Nicht geprüft, Quellen, Änderungen, Tests, Kandidaten, Begutachtung, Hinweise, Kosten"
    ),
    r"\b(de|het|een|van|en|voor|met|wat|hoe|hoeveel|zijn|naar)\b": (
        "Niet geverifieerd, Bronnen, Wijzigingen, Tests, Kandidaten, Beoordeling, Opmerkingen, Kosten"
    ),
    r"\b(le|les|la|des|du|de|et|est|sont|pour|avec|une|quel(le)?s?|combien|dans)\b": (
        "Non vérifié, Sources, Modifications, Tests, Candidats, Relecture, Remarques, Coût"
    ),
    r"¿|\b(el|los|las|la|del|de|y|es|son|para|con|una|qué|cuál|cuánt[oa]s?|en)\b": (
        "Sin verificar, Fuentes, Cambios, Pruebas, Candidatos, Revisión, Notas, Coste"
    ),
    r"\b(os|dos|das|da|de|é|são|para|com|uma|qual|quais|quant[oa]s|em|não|foi)\b": (
        "Não verificado, Fontes, Alterações, Testes, Candidatos, Revisão, Notas, Custo"
    ),
    r"\b(il|gli|dei|della|di|è|sono|con|una|quale|quali|quant[ie]|nel|che)\b": (
        "Non verificato, Fonti, Modifiche, Test, Candidati, Revisione, Note, Costo"
    ),
}


def words_for(goal: str) -> dict[str, str]:
    """Maps each English heading to its translation. A goal in any other language keeps the English ones."""
    start = re.sub(r"\S*[./@]\w\S*", "", goal[:500]).lower()

    def evidence(pattern: str) -> int:
        """One short word, as in Los Angeles, shows nothing. One kana shows Japanese."""
        found = len({match[0] for match in re.finditer(pattern, start)})
        return found * 1000 if pattern == _KANA else found * (found > 1 or _LANGUAGES[pattern] == _ENGLISH)

    best = max(_LANGUAGES, key=evidence)
    headings = _ENGLISH if re.search("[іїєґ]", start) else _LANGUAGES[best]  # Ukrainian is no Russian
    return dict(zip(_ENGLISH.split(", "), headings.split(", "), strict=True))
