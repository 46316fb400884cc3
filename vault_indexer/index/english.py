"""What a stemmer does not know about English."""

# Function words, and the pieces that contractions fall into.
STOP_WORDS = frozenset(
    """a about above after again against all also am an and any anything are aren as at be because been before being
    below between both but by can could couldn d did didn do does doesn doing don done down during each either else
    ever for from had hadn has hasn have haven having he her here hers herself him himself his how i if in into is isn
    it its itself just ll m many may me might more most much must my myself no nor not of off on once only onto or
    other our ours ourselves out over own please re s same shall she should shouldn so some something such t than that
    the their theirs them themselves then there these they this those through to too under until up upon us ve very
    was wasn we were weren what whatever when where whether which while who whom whose why will with would wouldn yet
    you your yours yourself yourselves""".split()  # noqa: SIM905
)

# Questions ask in one tense ("did I buy") what notes record in another ("bought").
_IRREGULAR = """become became; begin began begun; bend bent; bite bitten; blow blew blown; break broke broken;
    bring brought; build built; buy bought; catch caught; choose chose chosen; come came; deal dealt; dig dug;
    draw drew drawn; drink drank drunk; drive drove driven; eat ate eaten; fall fell fallen; feed fed; feel felt;
    fight fought; find found; fly flew flown; forget forgot forgotten; forgive forgave forgiven; freeze froze frozen;
    get got gotten; give gave given; go went gone goes; grow grew grown; hang hung; hear heard; hide hid hidden;
    hold held; keep kept; know knew known; lead led; learn learnt; leave left; lend lent; lose lost; make made;
    mean meant; meet met; pay paid; ride rode ridden; ring rang rung; run ran; say said; see saw seen; seek sought;
    sell sold; send sent; shake shook shaken; shoot shot; show shown; sing sang sung; sink sank sunk; sit sat;
    sleep slept; speak spoke spoken; spend spent; stand stood; steal stole stolen; stick stuck; sweep swept;
    swim swam swum; take took taken; teach taught; tear tore torn; tell told; think thought; throw threw thrown;
    understand understood; wake woke woken; wear wore worn; win won; write wrote written;
    child children; foot feet; knife knives; man men; mouse mice; person people; shelf shelves; tooth teeth;
    wife wives; woman women"""
IRREGULAR_FORMS = {word: forms for group in _IRREGULAR.split(";") for forms in [group.split()] for word in forms}
