"""The shapes that lasting statements take in English. docs/benchmarks.md has how well they do."""

from vault_indexer.notes.statements import any_of
from vault_indexer.upkeep.confidence import LIKELY, POSSIBLE, SURE

_ADVERBS = r"(?:(?:really|much|strongly|generally|usually|always|absolutely|only|also|never|definitely)\ )*"
_SOMEONE = r"""(?:i|we|(?:the\ )?(?:user|team)|(?:my|our|the\ user's)\ \w+(?:\ (?-i:[A-Z])\w+)?
    |(?-i:[A-Z]\w+(?:\ [A-Z]\w+)?))"""
_RELATION = r"""(?:wife|husband|partner|sons?|daughters?|children|kids|sisters?|brothers?|mother|father|mum|mom|dad
    |niece|nephew|manager|boss|doctor|dentist|gp|vet|landlord|accountant|neighbou?r|dogs?|cats?)"""
_ORDER = r"""(?:use|keep|store|write|put|run|ask|check|pin|prefer|take|send|give|cite|name|treat|make|leave|add|call
    |reply|answer)"""

_RULE = rf"""
    ^(?:always|never)\ (?!mind|seen|heard|been|thought|had|knew|got|did|made|went|felt|saw|found|took|came|left|happy
      |glad|nice|good|great|fun|so\b|too\b|an?\ |the\ |\w+(?:ed|ing|[^s]s)\b)\w+\ \S+\ \S
    |^(?:from\ now\ on|going\ forward|in\ (?:the\ )?future|henceforth)\b.{{8}}|.{{12}}\bfrom\ now\ on\W*$
    |\b(?:should|must|is\ to|are\ to)\ (?:always|never)\ (?!have\b)|\bmust\ not\ (?!have\b)\w+\ \w
    |^(?:don'?t|do\ not)\b.*\b(?:ever|unless|without)\b
    |^(?:all|any|every|each)\ (?:\w+\ ){{1,5}}(?:must|needs?|requires?)\ (?!to\ )
    |^(?:whenever|every\ time)\ [^,]+,\ {_ORDER}\ |^{_ORDER}\ [^,]+,\ never\ \w"""
_PREFERENCE = rf"""
    ^{_SOMEONE}(?:'ve|\ have|\ has)?\ {_ADVERBS}
    (?:prefers?|(?<=always\ )preferred|favou?rs?|can'?t\ stand|wants\ to\ be\ (?:called|addressed)
      |(?:likes?|loves?|hates?|dislikes?|enjoys?|appreciates?|(?:do|does)(?:n't|\ not)\ (?:like|enjoy|eat|drink))
       (?!\ (?:the|my|our|your|how|what|where|you|me|a|an)\b))\ \S
    |^{_SOMEONE}\ (?:much\ )?would\ rather\ .+\ than\ ."""
_DECISION = rf"""
    ^(?:{_SOMEONE}(?:\ and\ (?:\w+\ )?\w+)?(?:'ve|\ have|\ has)?\ |the\ \w+(?:\ \w+)?\ (?:has\ )?)?(?:finally\ )?
    (?:(?:decided|agreed|chosen)
       \ (?:that|with\ \w+\ that|(?:not\ )?to\ (?=use|keep|adopt|switch|standardi|drop|stop|move|host))
      |settled\ on|standardi[sz]ed\ on)\ ?\S+\ \S+\ \S
    |\b(?:decided|agreed|chose|chosen|made\ up\ my\ mind)\b.*
     \b(?:for\ good|permanently|long[\ -]term|going\ forward)\b"""
_FACT = rf"""
    ^{_SOMEONE}(?:'m|\ am|\ is|\ are)\ (?:\S+\ )?
    (?:allergic\ to|\w+\ intolerant|vegetarian|vegan|diabetic|married\ to|(?:left|right)-handed|colou?r-?blind
      |fluent\ in|based\ in|(?:my|our|the\ user's)\ {_RELATION})\b
    |^{_SOMEONE}\ (?:lives?\ (?:in|at|with)|works?\ (?:at|for|as)|(?:was|were)\ born|grew\ up|speaks?\ (?-i:[A-Z])
      |owns?\ (?:an?|the)\ |reports?\ to|(?:has|have)\ (?:an?|one|two|three|four|\d)\ (?:\w+\ )?{_RELATION}\b)
    |^(?:my|our|(?:the\ )?\w+(?:\ \w+)?'s)\ (?:\w+\ )?
     (?:(?:phone|account|licen[cs]e|policy|member(?:ship)?)\ number|e-?mail\ address|birthday|anniversary|name|address)
     \ is\ ."""

_PERHAPS_DECISION = r"\b(?:decided|agreed|chose|chosen|opted|settled|committing\ to|went\ with|picked\ .+\ over)\b"
_PERHAPS_PREFERENCE = r"""\b(?:prefers?|likes|loves|hates|dislikes|enjoys|(?:i|we)\ (?:like|love|hate)|fav(?:ou?rite)?
    |go-to|not\ my\ thing)\b"""
_PERHAPS_RULE = rf"""^(?:avoid|stop\ \w+ing|don'?t|do\ not|no\ \w+\ (?:for|after|before|on|in))\ .
    |^{_ORDER}\ .*\b(?:all|every|any|always|never)\b|\b(?:has\ to|are\ to\ be|is\ required)\b"""
_PERHAPS_FACT = r"""
    ^(?:the|my|our|user'?s?)\ (?:(?!was\b|were\b|\w+ed\b)\S+\ ){0,5}
    (?:(?:is|are)\ (?!\w+ing\b|down|up|back|done|ready|late|broken|green|red|fine|over|out|off|so\b|too\b|very\b|on\ a)
      |(?:has|runs|uses|requires|needs|takes|allows|expires|starts|renews|costs|lives|listens|holds|means|forbids)\ )
    |^(?!\w+ed\b).*\b(?:every\ (?:day|week|month|year|morning|other)|on\ \w+days)\b"""

# The first that matches decides.
SHAPES = (
    ("rule", SURE, any_of(_RULE)),
    ("preference", SURE, any_of(_PREFERENCE)),
    ("decision", SURE, any_of(_DECISION)),
    ("fact", SURE, any_of(_FACT)),
    ("decision", LIKELY, any_of(_PERHAPS_DECISION)),
    ("preference", LIKELY, any_of(_PERHAPS_PREFERENCE)),
    ("rule", LIKELY, any_of(_PERHAPS_RULE)),
    ("fact", POSSIBLE, any_of(_PERHAPS_FACT)),
)
