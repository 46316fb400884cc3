"""Which language a note is in, and what keyword search does about that: word endings and function words."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache

import tantivy

from vault_indexer.index import terms
from vault_indexer.index.english import STOP_WORDS

AUTO, ENGLISH, OTHER = "auto", "english", "other"
# The languages in Latin letters that tantivy has a stemmer for, by their codes.
_LATIN = {
    "da": "danish", "nl": "dutch", "fi": "finnish", "fr": "french", "de": "german", "hu": "hungarian", "it": "italian",
    "no": "norwegian", "pt": "portuguese", "ro": "romanian", "es": "spanish", "sv": "swedish", "tr": "turkish",
}  # fmt: skip
_WITHOUT_STEMMER = ("pl", "cs", "sk", "hr", "sl", "ca", "id", "vi", "lt", "lv", "et")
# A stemmer leaves the words of other scripts as they are, so these apply to every note.
_BY_SCRIPT = ("russian", "greek", "arabic", "tamil")
_SCRIPTS = {"ru": "[а-я]", "el": "[α-ω]", "ar": "[\u0621-\u064a]", "he": "[א-ת]", "hi": "[\u0905-\u0939]"}
_OTHER_SCRIPT = re.compile("[\u0370-\u1dff\u3040-\ud7ff]")
_TURKISH_LETTER = re.compile("[ığİ]")
_SAMPLE_CHARS = 4000
_ENGLISH_FROM, _ANOTHER_FROM, _TURKISH_FROM, _OTHER_SCRIPT_FROM = 0.2, 0.15, 0.01, 0.15


def language_of(text: str) -> str:
    """Of its words in Latin letters, by their function words. With little to go on, it is English."""
    sample = text[:_SAMPLE_CHARS]
    words = Counter(re.findall(r"(?<![\w./-])[a-zà-ɏ]{2,}(?![\w/-])", sample.lower()))
    english = sum(words[word] for word in words.keys() & STOP_WORDS)
    if english >= _ENGLISH_FROM * words.total():
        return ENGLISH
    if len(_TURKISH_LETTER.findall(sample)) > max(_TURKISH_FROM * len(sample), 2 * english):
        return "turkish"
    shared = {code: words.keys() & function_words(code) - STOP_WORDS for code in (*_LATIN, *_WITHOUT_STEMMER)}
    code = max(shared, key=lambda code: len(shared[code]))
    found = sum(words[word] for word in shared[code])
    is_clear = len(shared[code]) > 1 and found > max(english, _ANOTHER_FROM * words.total())
    return _LATIN.get(code, OTHER) if is_clear else ENGLISH


def is_in_another_script(text: str) -> bool:
    return not text.isascii() and len(_OTHER_SCRIPT.findall(text)) > _OTHER_SCRIPT_FROM * len(text)


@cache
def function_words(code: str) -> frozenset[str]:
    """Tantivy's lists are the shorter ones, and hold fewer words that a note might be about."""
    import stopwordsiso

    listed = sorted(stopwordsiso.stopwords(code))
    try:
        builder = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.whitespace())
        without = builder.filter(tantivy.Filter.stopword(_LATIN.get(code, "russian" if code == "ru" else ""))).build()
    except ValueError:
        return frozenset(listed)
    return frozenset(listed) - set(without.analyze(" ".join(listed)))


def function_words_among(words: Sequence[str], languages: Collection[str]) -> set[str]:
    """Of a query's folded words, by the one of the vault's `languages` that has most of them, and by their scripts."""
    codes = [code for code, language in _LATIN.items() if language in languages]
    lists = [STOP_WORDS, *map(_folded_function_words, codes)]
    found = max((each.intersection(words) for each in lists), key=len)
    text = " ".join(words)
    scripts = () if text.isascii() else [code for code, letter in _SCRIPTS.items() if re.search(letter, text)]
    return set(found).union(*(_folded_function_words(code).intersection(words) for code in scripts))


@cache
def _folded_function_words(code: str) -> frozenset[str]:
    return frozenset(map(terms.fold, function_words(code)))


def stems(folded: str, language: str) -> list[str]:
    """For terms between spaces."""
    return _stemmer(language, folded.isascii()).analyze(folded)


def stems_with_accents(text: str, language: str) -> list[str]:
    """A stemmer knows its endings with their accents: Spanish `-ción`, French `-ité`. These stems are extra terms."""
    if language in (ENGLISH, OTHER) or text.isascii():
        return []
    lowered = (text.replace("I", "ı").replace("İ", "i") if language == "turkish" else text).lower()
    accented = (word for word in re.findall(r"[a-zà-ɏ]+", terms.composed(lowered)) if not word.isascii())
    return [terms.fold(stem) for stem in _stemmer(language, False).analyze(" ".join(accented))]


@cache
def _stemmer(language: str, is_ascii: bool) -> tantivy.TextAnalyzer:
    builder = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.whitespace())
    own = [ENGLISH if language in _BY_SCRIPT else language] * (language != OTHER)
    for each in own if is_ascii else [*own, *_BY_SCRIPT]:
        builder = builder.filter(tantivy.Filter.stemmer(each))
    # Letters such as ø and ł have no accent to strip.
    return builder.filter(tantivy.Filter.ascii_fold()).build()


def content_stems(text: str, setting: str) -> set[str]:
    """What a text is about, without its word order, endings and function words. `setting` is `notes.language`."""
    language = language_of(text) if setting == AUTO else setting
    return set(stems(" ".join(set(terms.words(terms.fold(text))) - STOP_WORDS), language))
