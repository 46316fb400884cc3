"""The words with which people ask an agent to remember, to forget, or to keep nothing, in the common languages."""

import re
from typing import NamedTuple


class _Phrases(NamedTuple):
    """How one language asks to remember and to forget.

    The words in `remember` are followed by a colon, or by the words in `that`. `forget` starts a sentence that names
    what is taken back, and `scratch` takes back the last request. `scratch` and `off_the_record` must be whole clauses,
    since "never mind the warnings" and "don't log this error" are about the work.
    """

    remember: str
    that: str
    forget: str
    scratch: str
    off_the_record: str
    everywhere: str


_THE_CHAT = (
    r"(?:(?:this|our|the) (?:chat|conversation|discussion|exchange)|any of (?:this|that)|what (?:follows|i\b.*))"
)
# These words only say what is private and from when. Any other word shows that the clause is about the work.
_FRAME = (
    r"(?:this|that|it|is|are|be|all|of|the|a|we|i|you|let's|can|could|should|must|needs?|has|want|like|to|go|going|keep"
    r"|take|stays?|remains?|speaking|talk|just|strictly|completely|only|everything|rest|next|following|part|bit|one"
    rf"|from|here|now|on|for|moment|second|sec|minute|please|ok|okay|though|anywhere|today|{_THE_CHAT})(?:'(?:s|m|re|d))?"
)
_DO_NOT = (
    r"(?:don'?t|do not|never|(?:can|could) you (?:please )?not"
    r"|i(?:'d (?:rather|prefer)| don'?t want) you(?: \w+n'?t| not| to))"
)
_IT = rf"(?:(?:all )?(?:this|that|it)|{_THE_CHAT})"

_LANGUAGES = (
    _Phrases(
        r"(?:(?:can|could|would|will) you (?:please )?|i(?: want| need|'d like) you to )?(?:remember|(?:don'?t|do not"
        r"|never) forget|make a note|note to self|for future reference|(?:save|add) (?:this )?to (?:your )?memory)"
        r"(?: this(?=\s*[:,]))?(?: for (?:later|next time|the future))?",
        r"that(?!(?: \w+){1,2} (?:you|we|i) (?:wrote|made|discussed|did|had|talked|mentioned)\b)"
        r"|(?=(?:i|we|my|our|to (?:always|never|use)|always|never)\b|(?:the )?\w+(?: \w+)? (?:is|are|has|uses)\b)",
        r"(?:forget|disregard)(?: everything)?(?: what i (?:told you|said))?",
        r"(?:scratch|forget|ignore|disregard|undo|cancel|delete) (?:that|it|what i (?:just )?said)|never ?mind|nvm"
        r"|(?:just )?kidding|no wait|wait no|(?:i )?take that back|that'?s wrong"
        r"|(?:don'?t|do not) (?:remember|save) that",
        rf"(?:{_FRAME} ){{0,9}}"
        r"(?:off[ -](?:the[ -])?record|otr|between (?:you and (?:me|i)|(?:the two of )?us|ourselves))"
        rf"(?: {_FRAME}){{0,9}}|not for the record"
        # "Off the record" is about a data record only where something is read or taken off it.
        r"|(?!.*\b(?:not|read|take|took|get|pull|strip|drop|copy)\w{0,3} .{0,60}off the record).*\boff the record\b.*"
        rf"|(?:please )?(?:keep {_IT}|this is) (?:strictly )?confidential|(?:please )?keep {_IT} private"
        rf"|(?:(?:{_FRAME} ){{0,4}}(?:keep|leave) {_IT} "
        r"(?:out of (?:your |the )?(?:notes|memory|vault|transcript)|to yourself)"
        rf"|{_DO_NOT} (?:(?:save|record|remember|store|memori[sz]e) this|write {_IT} down"
        rf"|(?:put|add|save|store|keep|write) {_IT} (?:in|into|to) (?:your (?:notes|memory)|the vault))"
        rf"|(?:{_DO_NOT}|stop|pause) (?:sav|record|remember|stor|keep|log)(?:e|g?ing)? {_THE_CHAT}"
        rf"|(?:stop|pause) (?:recording(?: this)?|remembering(?: this)?|taking notes)"
        rf"|i don'?t want (?:this|{_THE_CHAT}) (?:to be )?(?:saved|recorded|remembered))"
        rf"(?: (?:in|to) your (?:notes|memory)| to memory)?(?: {_FRAME}){{0,5}}",
        r"everywhere|(?:in|for|across) (?:all|every|any) (?:of )?(?:my |our )?(?:projects?|repos?|repositor(?:y|ies))",
    ),
    _Phrases(
        r"merke? dir(?: bitte)?|kannst du dir merken|merken sie sich|vergiss (?:bitte )?nicht",
        "dass",
        r"vergiss(?! (?:bitte )?nicht)",
        r"vergiss (?:das|es)|streich das",
        r"(?:(?:das|dies|es) bleibt |nur |ganz )?(?:bitte )?unter uns(?: gesagt)?|merk dir das (?:bitte )?nicht"
        r"|(?:speichere?|notiere?) (?:das|dieses gespräch|diesen chat) (?:bitte )?nicht|nicht fürs protokoll",
        r"überall|(?:in allen projekten|für alle projekte)",
    ),
    _Phrases(
        r"souviens-toi|rappelle-toi|retiens(?: bien)?|n'oublie(?:z)? pas|mémorise",
        r"que|qu'",
        r"oubliez?(?! pas)",
        r"oublie ça|laisse tomber",
        r"(?:(?:ça|cela|ceci) reste |c'est |juste )?entre nous"
        r"|(?:ne retiens|n'enregistre) pas (?:ça|ceci|cette conversation)",
        r"partout|(?:dans|pour) tous (?:les|mes) projets",
    ),
    _Phrases(
        r"recuerda|recordá|acuérdate|no olvides|memoriza",
        r"(?:de )?que",
        r"olv[ií]da(?:te)?",
        r"olvídalo|olvida eso",
        r"(?:(?:esto |que )(?:se )?qued[ae] |aquí )?entre (?:nosotros|tú y yo)|extraoficialmente"
        r"|no (?:recuerdes|guardes|grabes) (?:(?:nada de )?esto|esta conversación)",
        r"(?:en|para) todos (?:los|mis) proyectos",
    ),
    _Phrases(
        r"lembre-se|lembra-te|lembre|não (?:se )?esqueças?|memorize",
        r"(?:de )?que",
        r"esque(?:ce|ça)",
        r"esque(?:ce|ça) isso",
        r"(?:(?:isso|isto) )?(?:fica |só |cá )?entre nós|não (?:guarde|salve|grave) (?:isso|isto|es[st]a conversa)",
        "em todos os projetos",
    ),
    _Phrases(
        r"ricorda(?:ti)?|non dimenticare|memorizza",
        "che",
        "dimentica",
        r"dimenticalo|lascia (?:stare|perdere)",
        r"(?:questo |che )?(?:rest[ai] |riman(?:e|ga) |detto )?[tf]ra (?:di )?noi"
        r"|non (?:salvare|registrare) quest(?:o|a conversazione)",
        "in tutti i progetti",
    ),
    _Phrases(
        r"onthoud?|vergeet niet",
        "dat",
        r"vergeet(?! niet)",
        r"vergeet (?:dat|het)|laat maar",
        r"(?:d[ia]t blijft )?(?:onder|tussen) ons|sla dit (?:gesprek )?niet op",
        "overal",
    ),
    _Phrases(
        r"(?:za)?pamiętaj|nie zapomnij",
        "że",
        "zapomnij",
        r"zapomnij o tym|nieważne",
        r"(?:niech )?(?:to )?(?:zosta(?:je|nie) )?między nami|nie zapisuj (?:tego|tej rozmowy)",
        "wszędzie",
    ),
    _Phrases(
        r"запомни(?:те)?|не забудь(?:те)?",
        "что",
        r"забудь(?:те)?",
        "забудь это",
        r"(?:это )?(?:останется |строго )?между нами|не для протокола|не запоминай(?: это)?"
        r"|не (?:записывай|сохраняй) (?:это|этот разговор)",
        r"везде|во всех проектах",
    ),
    _Phrases(
        r"запам'ятай(?:те)?",
        "що",
        "забудь",
        "забудь це",
        r"(?:це )?(?:залишиться )?між нами|не (?:запам'ятовуй|записуй|зберігай) (?:це|цю розмову)",
        "скрізь",
    ),
    _Phrases(
        r"(?:şunu )?(?:unutma|hatırla|aklında tut)",
        "ki",
        "unut",
        r"boş ?ver",
        r"(?:bu )?aramızda kalsın|kayıt dışı|bu(?:nu| konuşmayı) kaydetme",
        "her projede",
    ),
    _Phrases(
        r"تذكّ?ر|لا تنسى?",
        "أن",
        "انس",
        "انس ذلك",
        r"(?:هذا )?(?:يبقى )?بيننا|لا (?:تحفظ|تسجل) (?:هذا|هذه المحادثة)",
        "في كل المشاريع",
    ),
    _Phrases(
        r"याद (?:रखो|रखना|रखें)",
        "कि",
        "भूल जाओ",
        "रहने दो",
        r"(?:इसे |यह )?याद मत रखना|(?:यह |ये )?(?:बात )?हमारे बीच (?:ही )?रहे",
        "हर जगह",
    ),
)
# Chinese, Japanese and Korean have no spaces between words, or put the verb last, and so need patterns of their own.
_CHINESE_REQUEST = (
    r"(?:(?:[请請]你?|[帮幫]我)[记記](?:住|一下|下)(?![了没沒吗嗎的来來])"
    r"|(?:[记記]住|[别別]忘了)(?=[:：,，、\s我]))[:：,，、\s]*"
)
_EASTERN_VERB = (
    r"(?:(?:覚|おぼ)えて(?:おいて|いて)?(?:ください|ね)?|忘れないで(?:ください)?|기억해\s?(?:줘|둬|주세요|두세요)?)"
)
_EASTERN_FORGET = r"[请請]?忘[掉记記]|把(?=.+忘[掉了])|(?=.+(?:は忘れて|잊어))"
_EASTERN_SCRATCH = r"算了吧?|[当當]我[没沒][说說]|不用[记記]了?|今のは?なし|忘れて|방금 거 취소"
_EASTERN_OFF_THE_RECORD = (
    r"[请請]?(?:这个|這個)?(?:不要|[别別])(?:[记記](?:[录錄住]|下[来來])|保存(?=[这這]))(?:[这這](?:[个個]|[段次][对對][话話]))?"
    r"|(?:これは|ここからは?)?(?:オフレコ|ここだけの話)(?:で|です|でお願いします|ですが|だけど)?|この会話は(?:記録|保存)しないで(?:ください)?"
    r"|(?:이건 |이 대화는 )?(?:(?:기억|기록)하지 ?마(?:세요)?|오프 더 레코드|우리끼리 비밀)\w{0,3}"
)


def _any(kind: str) -> str:
    return "|".join(getattr(each, kind) for each in _LANGUAGES)


_ASKING = "|".join(
    rf"(?:{each.remember})(?:,? (?:{each.that})(?:(?<=')|(?<= )| |(?<=أن))|(?: that)?\s*[:：,]\s*|\s+[–—-]\s+)"
    for each in _LANGUAGES
)
REQUESTS = [
    re.compile(rf"(?:{_ASKING}|{_CHINESE_REQUEST}|{_EASTERN_VERB}[:：、,]\s*)(?P<what>.{{4,}})", re.IGNORECASE),
    re.compile(rf"(?P<what>.{{4,}}?)(?:ことを|[とを、]|는? 걸|것을)\s?{_EASTERN_VERB}[。.!！]?$"),
]
REMEMBER_THE_LAST = re.compile(
    r"(?i)(?:(?:remember|don'?t forget) (?:that|this|it)(?: for [\w ]{1,20})?(?:,? please)?|merk dir das|retiens ça"
    rf"|recuérdalo|запомни это|[请請]?[记記]住|{_EASTERN_VERB})[.!。！]*$"
)
POLITE_QUESTION = re.compile(r"(?i)(?:can|could|would|will) you .*?\bthat |kannst du")
LIST = re.compile(
    rf"(?im)^(?:please )?(?:{_any('remember')}|[请請]?[记記]住)"
    r"(?: (?:these|this|the following)(?: \w+)?)?[:：]((?:\s*\n *(?:[-*]|\d+[.)]) [^\n]+)+)"
)
ONE_ON_THE_NEXT_LINE = re.compile(rf"(?im)^((?:{_any('remember')})(?: that| this)?:)\s*\n\s*")
OPENER = re.compile(
    r"(?i)(?:(?:ok(?:ay)?|so|also|and|but|oh|hey|well|yes|no|actually|btw|by the way|fyi|please|thanks|one more thing"
    r"|bitte|und|por favor|et|пожалуйста)[,:!]?\s+|(?:好的?|[对對]了|另外)[，,]\s*)*+"
)
FORGET = re.compile(rf"(?i)(?:{_any('forget')})(?![\w-])|{_EASTERN_FORGET}")
_SCRATCH = re.compile(rf"(?i){_any('scratch')}|{_EASTERN_SCRATCH}")
_OFF_THE_RECORD = re.compile(rf"(?i){_any('off_the_record')}|{_EASTERN_OFF_THE_RECORD}")
EVERYWHERE = re.compile(rf"(?i)\A(?:{_any('everywhere')})\b|\A在?所有[项項]目|(?<!not )\b(?:{_any('everywhere')})\W*\Z")
_CLAUSE_END = re.compile(r"[,;:!?，；：。！？、()\[\]\n]|\.(?!\w)|[–—]|\s--?\s")
_CODE_OR_QUOTED = re.compile(
    r"""(?s:```.*?```|~~~.*?~~~)|`[^`\n]*`|"[^"\n]*"|[“«„「][^“”»」\n]{0,300}[”“»」]|(?<!\w)'[^\n]{0,300}?'(?!\w)"""
    r"|(?m:^(?: {4}|\t|>).*)|// .*"
)
# A program that casts the model in a role, and a host's notice in capitals, are not a person speaking.
NOT_A_PERSON = re.compile(r"(?i:\W*(?:you are|act as) (?:an?|the) |system:|你是一)|\[[A-Z][A-Z -]{5,}|\[cron:")


def is_off_the_record(message: str) -> bool:
    own_words = _CODE_OR_QUOTED.sub("…", message.strip().replace("’", "'"))
    return _has_clause(_OFF_THE_RECORD, re.sub(r"(?<!you) (?:and|but|so|because) ", ",", own_words))


def takes_the_last_back(sentence: str) -> bool:
    return _has_clause(_SCRATCH, sentence)


def _has_clause(pattern: re.Pattern[str], text: str) -> bool:
    clauses = (each.strip().strip("*_- ") for each in _CLAUSE_END.split(text))
    return any(pattern.fullmatch(each) or pattern.fullmatch(OPENER.sub("", each, count=1)) for each in clauses)
