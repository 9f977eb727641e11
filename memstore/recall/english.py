"""What the analyzer has to know of English, beyond the stemmer's rules."""

STOP_WORDS = frozenset(
    """a about above after again against all am an and any are aren as at be because been before being below
    between both but by can could couldn d did didn do does doesn doing don down during each few for from
    further had hadn has hasn have haven having he her here hers herself him himself his how i if in into is
    isn it its itself just ll m me more most my myself no nor not of off on once only or other our ours
    ourselves out over own re s same she should shouldn so some such t than that the their theirs them
    themselves then there these they this those through to too under until up us ve very was wasn we were
    weren what when where which while who whom whose why will with would wouldn you your yours yourself
    yourselves""".split()  # noqa: SIM905
)
# Stop words in any other case.
NAMES = frozenset({"Don", "Haven", "Will"})

# A question asks "what did she buy", and the memory says "bought". No stemmer joins the two.
# Forms that are more often another word (left, bit, rose, ground) are not listed.
_IRREGULAR = """
    arise arose arisen, awake awoke awoken, beat beaten, become became, begin began begun, bend bent,
    bite bitten, bleed bled, blow blew blown, break broke broken, breed bred, bring brought, build built,
    burn burnt, buy bought, catch caught, choose chose chosen, come came, deal dealt, dig dug,
    draw drew drawn, dream dreamt, drink drank drunk, drive drove driven, eat ate eaten, fall fell fallen,
    feed fed, feel felt, fight fought, find found, flee fled, fly flew flown, forbid forbade forbidden,
    forget forgot forgotten, forgive forgave forgiven, freeze froze frozen, get got gotten, give gave given,
    go goes went gone, grow grew grown, hang hung, hear heard, hide hid hidden, hold held, keep kept,
    know knew known, lay laid, lead led, learn learnt, lend lent, lose lost, make made, mean meant, meet met,
    overcome overcame, override overrode overridden, overwrite overwrote overwritten, pay paid,
    rebuild rebuilt, rewrite rewrote rewritten, ride rode ridden, ring rang rung, rise risen, run ran,
    say said, see saw seen, seek sought, sell sold, send sent, shake shook shaken, shoot shot, show shown,
    shrink shrank shrunk, sing sang sung, sink sank sunk, sit sat, sleep slept, speak spoke spoken,
    spend spent, spin spun, stand stood, steal stole stolen, stick stuck, strike struck, swear swore sworn,
    sweep swept, swim swam swum, take took taken, teach taught, tear tore torn, tell told, think thought,
    throw threw thrown, undergo underwent undergone, understand understood, wake woke woken, wear wore worn,
    win won, withdraw withdrew withdrawn, write wrote written,
    analysis analyses, child children, criterion criteria, foot feet, goose geese,
    grandchild grandchildren, half halves, index indices, knife knives, man men, matrix matrices,
    mouse mice, person people, shelf shelves, tooth teeth, wife wives, wolf wolves, woman women
"""
BASE_FORMS = {form: base for base, *forms in map(str.split, _IRREGULAR.split(",")) for form in forms}
