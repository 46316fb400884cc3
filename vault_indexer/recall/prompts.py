"""Reads a prompt: whether it asks for anything, what to search for, and whether it is about the user's own affairs."""

import re

from vault_indexer.conversations.typed import as_typed
from vault_indexer.index import terms
from vault_indexer.index.english import STOP_WORDS
from vault_indexer.notes.statements import SENTENCE_END

MAX_PROMPT_CHARS = 1_000_000
_ONE_QUESTION_CHARS = 240
_SENTENCES_ASKED = 3
_EDGE_CHARS = 4000

# Words that steer a conversation and name no subject.
_SMALL_TALK = frozenset(
    """agreed ah ahead alright awesome bye carry cheers continue cool correct evening exactly excellent fine go going
    good goodbye got great hello helpful hey hi hm hmm job keep know let lgtm lol look looks lot makes mind morning
    never next nice night nope now oh ok okay one oops perfect proceed really redo retry right sense ship sorry sounds
    step stop sure thank thanks think thx try undo wait well work worked works wow wrong yeah yep yes yup""".split()  # noqa: SIM905
)
_QUESTION = re.compile(
    r"[?？¿؟吗呢]|什么|怎么|多少|哪|谁|\A\W*(?:wh(?:at|ere|en|o|ich|y)|how|is|was|are|did|do|does)\b"
    # In these languages, a preposition may stand before the word that asks.
    r"|\A\W*(?:\w{1,4} )?(?:w(?:er|e[mn]|ie|o|ann|arum|ieso|elche\w?|o(?:hin|her|mit|für))"
    r"|что|че[мг]о?|кто|ко(?:го|му)|где|куда|когда|почему|зачем|сколько|как\w{0,3}"
    r"|quand|où|pourquoi|quel\w{0,3}|qué|cuándo|dónde|cómo|cuál|quando|onde|perché|wanneer|waar\w{0,2})\b",
    re.IGNORECASE,
)
# In scripts without spaces, so few characters are a greeting or a reply.
_BARE_REPLY = re.compile(r"[\W\d]*(?:[\u3041-\u30ff\u3400-\u9fff\uac00-\ud7af][^\w?？]*){1,2}")
_ASKS = re.compile(r"\W*(?:what|where|when|who|which)\b", re.IGNORECASE)
_SLASH_COMMAND = re.compile(r"/[\w:-]+(?:\s+|$)")
_CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
# "How do I ..." asks what anyone would do; "did I", "my" and "we" ask about this user.
_OWN_AFFAIRS = re.compile(
    r"\b(?:my|our|we|mine|ours|remind|remember|again|last time|(?:did|was|am|have|had) i"
    r"|(?<!how )(?:do|should) i|i (?:had|was|said|told|met|\w+ed)|still|these days)\b"
    r"|\b(?:(?:mein|unser)\w{0,2}|wir|uns|erinner\w+|wieder|letztes mal|jetzt|(?:hab|hatte|war|muss|soll)e? ich"
    r"|мо(?:[йяеёию]|е[йм]у?|ём|его|и[мх]и?)|наш\w{0,3}|мы|на[см]|у меня|мне|напомни\w*|помнишь|снова|опять|сейчас"
    r"|notre|nous|nuestr[oa]s?|meus?|minhas?|noss[oa]s?|nostr[oaie]|mijn|onze)\b"
    r"|我们|我的|上次|之前|当时|当初|现在|私の|前回",
    re.IGNORECASE,
)
_RESUME = re.compile(
    r"(?:(?:continue|resume|carry on|pick (?:it |this )?up|go on) )?(?:from )?where (?:did )?(?:we|you|i) "
    r"(?:left off|leave off|stop(?:ped)?|were)(?: (?:last time|yesterday))?|where were we"
    r"|what (?:were we|was i) (?:doing|working on)(?= last time|\W*$)(?: last time)?"
    r"|(?:continue|resume) (?:from )?(?:the |our |my )?(?:last|previous) (?:session|conversation|time)"
    r"|wo (?:waren wir|(?:haben )?wir (?:aufgehört|stehen ?geblieben))"
    r"|où (?:en étions-nous|on en était|on s'est arrêtés?)"
    r"|d[oó]nde (?:lo dejamos|nos quedamos)|onde paramos|dove (?:eravamo|siamo) rimasti|waar waren we"
    r"|(?:где|на ч[её]м) мы остановились|(?:[继繼][续續]|接[着著])上次|上次[做说說聊]到哪|前回の続き|지난번에? 하던",
    re.IGNORECASE,
)
_RESUME_CHARS = 200


def asks_to_resume(prompt: str) -> bool:
    return len(prompt) < _EDGE_CHARS and bool(_RESUME.search(as_typed(prompt)[:_RESUME_CHARS]))


def asks_only_to_resume(prompt: str) -> bool:
    return asks_to_resume(prompt) and not _subjects(_RESUME.sub(" ", as_typed(prompt)))


def questions_in(prompt: str) -> list[str]:
    """The questions to search for. A long prompt gives several, since one vector for all of it would match little."""
    if len(prompt) > MAX_PROMPT_CHARS:
        prompt = prompt[: MAX_PROMPT_CHARS // 2] + prompt[-MAX_PROMPT_CHARS // 2 :]
    text = as_typed(prompt.encode(errors="replace").decode())
    text = text[command.end() :] if (command := _SLASH_COMMAND.match(text)) else text
    text = _CODE_BLOCK.sub("\n", text).strip() or text.strip("`")
    if len(text) > 2 * _EDGE_CHARS:
        text = f"{text[:_EDGE_CHARS]}\n{text[-_EDGE_CHARS:]}"
    sentences = [each.strip()[: 2 * _ONE_QUESTION_CHARS] for each in SENTENCE_END.split(text) if _subjects(each)]
    # "Is it worth it?" means nothing away from the rest, and would match by its one word.
    whole = [each for each in sentences if _subjects(each) + is_about_own_affairs(each) > 1]
    asked = [each for each in reversed(whole) if each.endswith(("?", "？"))]
    if len(text) <= _ONE_QUESTION_CHARS or not sentences:
        return list(dict.fromkeys([text, *asked[:1]])) if sentences else []
    # People put what they want in a question, or else first or last.
    ends = [*whole[:1], *whole[-1:]] or sentences[:1]
    return list(dict.fromkeys([*asked[: _SENTENCES_ASKED - 1], *ends]))[:_SENTENCES_ASKED]


def is_about_own_affairs(question: str) -> bool:
    return bool(_OWN_AFFAIRS.search(question))


def is_a_question(text: str) -> bool:
    return bool(_QUESTION.search(text))


def _subjects(text: str) -> int:
    """How many of the text's words could name a subject."""
    if _BARE_REPLY.fullmatch(text):
        return 0
    words = set(terms.words(terms.fold(text))) - STOP_WORDS | set(re.findall(r"(?<= )May\b", text))
    if not (_ASKS.match(text) and is_about_own_affairs(text)):  # "Where do I work?" against "Great work!"
        words -= _SMALL_TALK
    return sum(word.isalnum() and not (word.isdigit() and len(word) < 3) for word in words)
